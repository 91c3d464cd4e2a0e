"""The page: `replay --report`, and the worker's status page.

A `Digest` gathers what is needed as records pass, and gives `Facts`, which `render` draws. Only
the drawing imports matplotlib and Jinja.
"""
