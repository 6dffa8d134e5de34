"""A few tools, and a stand-in model that shows what the catalog asked it to embed."""

import json
import threading
import zlib

import numpy as np

from wirebook.search import model
from wirebook.search.words import terms

PATIENCE = 120  # seconds; a first run downloads the model


def tool(name, description=""):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}


MAIL = [tool("send_email", "Send an email."), tool("search_emails", "Search the mailbox.")]
WEATHER = [tool("get_forecast", "Rain and temperature for the coming days.")]


def ids(results):
    return [hit.tool.id for hit in results.hits]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


class CountingModel(model.Model):
    """Not a language model: a text's vector is its hashed words. A permit is spent on each tool text."""

    name = "counting"
    dimensions = 256

    def __init__(self):
        self.texts = []
        self.permits = threading.Semaphore(10**9)
        self.stalled = threading.Event()

    def embed(self, texts):
        vectors = np.zeros((len(texts), self.dimensions), dtype=np.float32)
        for row, text in enumerate(texts):
            if threading.current_thread().name == "wirebook-embedding":
                if not self.permits.acquire(blocking=False):
                    self.stalled.set()
                    assert self.permits.acquire(timeout=PATIENCE)
                self.texts.append(text)
            for term in terms(text):
                vectors[row, zlib.crc32(term.encode()) % self.dimensions] += 1
        return model.unit(vectors)
