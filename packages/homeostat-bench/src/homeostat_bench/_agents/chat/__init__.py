"""A model behind an OpenAI-compatible chat endpoint."""

from homeostat_bench._agents.chat.agent import EndpointAgent

__all__ = ["EndpointAgent"]
