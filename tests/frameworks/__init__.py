"""Indexes written by LangChain's, LlamaIndex's and Haystack's own code, read through the broker.

The frameworks are slow to install, so these tests are collected only when the folder is named:

    UV_PROJECT_ENVIRONMENT=.venv-frameworks uv run --group frameworks pytest tests/frameworks
"""
