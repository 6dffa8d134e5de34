"""Asking for approval in a desktop dialog, when the client has no way to ask.

The message holds text that a model wrote, so it travels as an argument or in the environment, and
never inside a script. Every dialog prints the label of the button pressed, and refusing is the default.
"""

import asyncio
import os
import shutil
import subprocess
import sys

import anyio

from wirebook.gateway.approvals import Decision

PATIENCE = 55  # seconds. Many hosts give up on a call at 60, and a later yes would run it unseen
TITLE = "Wirebook gateway"
DENY, ONCE, ALWAYS = "Deny", "Allow once", "Always allow"
DECISIONS: dict[str, Decision] = {DENY: "deny", ONCE: "once", ALWAYS: "always"}

APPLESCRIPT = f"""on run words_given
    set labels to rest of words_given
    button returned of (display dialog (item 1 of words_given) with title "{TITLE}" ¬
        buttons labels default button 1 with icon caution)
end run"""

POWERSHELL = f"""Add-Type -AssemblyName System.Windows.Forms
$box = [System.Windows.Forms.MessageBox]
function Ask($text) {{ $box::Show($text, '{TITLE}', 'YesNo', 'Warning', 'Button2', 'DefaultDesktopOnly') }}
if ((Ask $env:WIREBOOK_QUESTION) -ne 'Yes') {{ '{DENY}' }}
elseif ($env:WIREBOOK_MAY_REMEMBER -and (Ask 'Allow this tool from now on?') -eq 'Yes') {{ '{ALWAYS}' }}
else {{ '{ONCE}' }}"""


def dialog_command(message: str, may_remember: bool) -> list[str] | None:
    """The command that shows the dialog here, or None where there is no desktop."""
    labels = [DENY, ONCE, ALWAYS] if may_remember else [DENY, ONCE]
    platform: str = sys.platform
    if platform == "darwin":
        command = ["osascript", "-e", APPLESCRIPT, message, *labels]
    elif platform == "win32":
        command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", POWERSHELL]
    elif os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        text = message.replace("\\", "\\\\")  # zenity reads backslash escapes
        command = ["zenity", "--question", "--switch", "--no-markup", f"--title={TITLE}", f"--text={text}"]
        command += [f"--extra-button={label}" for label in labels]
    else:
        return None
    return command if shutil.which(command[0]) and "SSH_CONNECTION" not in os.environ else None


class Dialogs:
    def __init__(self) -> None:
        self._screen = asyncio.Lock()  # one at a time, so that a click cannot land on the wrong one

    async def ask(self, message: str, may_remember: bool) -> Decision | None:
        """The person's decision. None if there is no desktop, or nobody answered."""
        command = dialog_command(message, may_remember)
        if command is None:
            return None
        question = {"WIREBOOK_QUESTION": message, "WIREBOOK_MAY_REMEMBER": "1" if may_remember else ""}
        with anyio.move_on_after(PATIENCE):
            async with self._screen:
                shown = await anyio.run_process(
                    command, stdin=subprocess.DEVNULL, check=False, env=os.environ | question
                )
            return DECISIONS.get(shown.stdout.decode(errors="replace").strip())
        return None
