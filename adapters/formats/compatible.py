"""Chat Completions servers with demands of their own. Named, these are met from the first call."""

from .openai import OpenAI, OpenAIWriter


class _SigningWriter(OpenAIWriter):
    needs_signature = True


class _ReasoningWriter(OpenAIWriter):
    needs_reasoning = True


class GeminiThroughOpenAI(OpenAI):
    name = "openai-gemini"
    writer = _SigningWriter


class DeepSeek(OpenAI):
    name = "deepseek"
    writer = _ReasoningWriter


class Kimi(DeepSeek):
    name = "kimi"
