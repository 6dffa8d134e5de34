"""From sources to a book in the browser.

layout    finds the book's folder, or lays the packaged book out in one
staging   copies the sources to where a build may change them
running   runs notebooks, several at a time
site      builds the pages, with `theme` as its Sphinx extension and `commands` writing one page
serving   shows the pages on loopback

Authors have two commands of their own: `refresh` stores outputs, and `preview` builds from them.
"""
