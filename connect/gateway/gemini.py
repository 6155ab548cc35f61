"""Usage in Gemini's API."""

from dataclasses import replace

from connect.core.records import Json
from connect.core.usage import Billing, Usage
from connect.gateway.estimate import text_pattern
from connect.gateway.reader import Reader
from connect.gateway.wire_json import Fields, count, name, overwrite, part, parts


class GeminiReader(Reader):
    """`generateContent`, and `streamGenerateContent` as events or as one JSON array."""

    fields = Fields("modelVersion", "usageMetadata", "candidates")
    markers = (b'TokenCount"', b'"finishReason"')
    streamed_text = whole_text = text_pattern("text")

    def __init__(self) -> None:
        super().__init__()
        self._web_searches = 0

    def read(self, event: Json) -> None:
        self.model = name(event, "modelVersion") or self.model
        overwrite(self.reported, part(event, "usageMetadata"))
        candidates = parts(event, "candidates")
        # Every chunk has a running count, and nothing marks the end of the stream.
        if candidates:
            self.final = all(candidate.get("finishReason") for candidate in candidates)
        for candidate in candidates:
            queries = part(candidate, "groundingMetadata").get("webSearchQueries")
            if type(queries) is list:
                self._web_searches = max(self._web_searches, sum(map(bool, queries)))

    def usage(self) -> Usage:
        reported = self.reported
        prompt = count(reported, "promptTokenCount") + count(reported, "toolUsePromptTokenCount")
        return Usage(
            input_tokens=prompt,
            output_tokens=count(reported, "candidatesTokenCount") + count(reported, "thoughtsTokenCount"),
            cached_input_tokens=min(prompt, count(reported, "cachedContentTokenCount")),
            web_searches=self._web_searches,
        )

    def billing(self) -> Billing:
        return replace(
            super().billing(),
            audio_input_tokens=self._tokens_of("AUDIO", "promptTokensDetails"),
            audio_output_tokens=self._tokens_of("AUDIO", "candidatesTokensDetails"),
            image_output_tokens=self._tokens_of("IMAGE", "candidatesTokensDetails"),
        )

    def _tokens_of(self, modality: str, key: str) -> int:
        return sum(count(each, "tokenCount") for each in parts(self.reported, key) if each.get("modality") == modality)


class GeminiEmbeddingsReader(GeminiReader):
    """`embedContent` and `batchEmbedContents`."""

    generates = False


class InteractionsReader(Reader):
    """`/interactions`, whole or as events."""

    fields = Fields("event_type", "interaction", "model", "usage")
    markers = (b'_tokens"', b'"interaction.c')
    streamed_text = whole_text = text_pattern("text")

    def read(self, event: Json) -> None:
        interaction = part(event, "interaction") or event
        self.model = name(interaction, "model") or self.model
        overwrite(self.reported, part(interaction, "usage"))
        self.ended = self.ended or event.get("event_type") in ("interaction.completed", "interaction.cancelled")
        self.final = self.ended and bool(self.reported)

    def usage(self) -> Usage:
        reported = self.reported
        prompt = count(reported, "total_input_tokens") + count(reported, "total_tool_use_tokens")
        tools = parts(reported, "grounding_tool_count")
        return Usage(
            input_tokens=prompt,
            output_tokens=count(reported, "total_output_tokens") + count(reported, "total_thought_tokens"),
            cached_input_tokens=min(prompt, count(reported, "total_cached_tokens")),
            web_searches=sum(count(tool, "count") for tool in tools if tool.get("type") == "google_search"),
        )
