"""`wirebook bench tasks`: what it costs to put the right tools in front of a model, over whole tasks.

By default a scripted model plays. That measures the delivery of tools, and never a model's skill.
"""

from wirebook.bench.tasks.file_tasks import FILE_TASKS
from wirebook.bench.tasks.service_tasks import SERVICE_TASKS

TASKS = [*FILE_TASKS, *SERVICE_TASKS]
