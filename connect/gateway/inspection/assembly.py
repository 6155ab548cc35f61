"""Puts the events of a streamed reply together again. An event of the wrong shape may raise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from connect.core.records import Json


@dataclass(slots=True)
class Part:
    kind: str
    name: str = ""
    id: str = ""
    pieces: list[Any] = field(default_factory=list)
    """Text, or a JSON value that came whole."""


@dataclass(slots=True)
class Assembled:
    model: str = ""
    finish: str = ""
    usage: Json = field(default_factory=dict)
    parts: dict[object, Part] = field(default_factory=dict)

    def add(self, key: object, kind: str, piece: Any, name: str | None = None, call_id: str | None = None) -> None:
        if piece or name:
            part = self.parts.setdefault(key, Part(kind))
            part.name, part.id = part.name or name or "", part.id or call_id or ""
            part.pieces += [piece] if piece else []

    def append(self, kind: str, piece: Any, name: str | None = None, call_id: str | None = None) -> None:
        self.add(object(), kind, piece, name, call_id)


def assemble(events: Iterable[Json]) -> Assembled:
    reply = Assembled()
    for event in events:
        if read := reader_for(event):
            read(reply, event)
        if event.get("error") or event.get("type") == "error":
            reply.append("error", event.get("error") or event)
            reply.finish = "error"
    return reply


def reader_for(event: Json) -> Callable[[Assembled, Json], None] | None:
    kind = str(event.get("type"))
    if "choices" in event:
        return _chat
    if kind.startswith("response."):
        return _responses
    if kind.startswith(("message_", "content_block_")):
        return _anthropic
    return _gemini if event.keys() & {"candidates", "usageMetadata", "promptFeedback"} else None


def _chat(reply: Assembled, event: Json) -> None:
    reply.model = event.get("model") or reply.model
    reply.usage |= event.get("usage") or {}
    for choice in event["choices"] or ():
        index, delta = choice.get("index") or 0, choice.get("delta") or {}
        of = f" (choice {index + 1})" if index else ""
        reply.finish = choice.get("finish_reason") or reply.finish
        reply.add((index, "thinking"), f"thinking{of}", delta.get("reasoning_content") or delta.get("reasoning"))
        content = delta.get("content") or choice.get("text")
        # Mistral sends a list of typed pieces.
        for piece in content if isinstance(content, list) else [{"text": content}]:
            for thought in piece.get("thinking") or ():
                reply.add((index, "thinking"), f"thinking{of}", thought.get("text"))
            reply.add((index, "text"), f"text{of}", piece.get("text"))
        reply.add((index, "refusal"), f"refusal{of}", delta.get("refusal"))
        for call in delta.get("tool_calls") or [{"function": delta.get("function_call")}]:
            key, function = (index, call.get("index")), call.get("function") or call.get("custom") or {}
            # Some servers give every call the same index, or none.
            if (known := reply.parts.get(key)) and function.get("name") and call.get("id") not in (None, "", known.id):
                reply.parts = {object() if each == key else each: part for each, part in reply.parts.items()}
            arguments = function.get("arguments") or function.get("input")
            reply.add(key, f"tool call{of}", arguments, function.get("name"), call.get("id"))


def _responses(reply: Assembled, event: Json) -> None:
    kind, index = event["type"], event.get("output_index")
    if response := event.get("response"):
        reply.model = response.get("model") or reply.model
        reply.usage |= response.get("usage") or {}
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            reason = (response.get("incomplete_details") or {}).get("reason")
            reply.finish = reason or kind.removeprefix("response.")
            # ChatGPT's backend leaves this list empty.
            if output := response.get("output"):
                reply.parts = dict(enumerate(map(_response_item, output)))
            reply.append("error", response.get("error"))
    elif kind in ("response.output_item.added", "response.output_item.done"):
        part = _response_item(event["item"])
        if part.pieces or index not in reply.parts:
            reply.parts[index] = part
    elif kind.endswith(".delta") and kind != "response.audio.delta":
        reply.add(index, "thinking" if "reasoning" in kind else "text", event.get("delta"))


def _response_item(item: Json) -> Part:
    kind = item.get("type") or "item"
    if kind in ("message", "reasoning"):
        contents = [*(item.get("summary") or ()), *(item.get("content") or ())]
        text = "\n\n".join(filter(None, (each.get("text") or each.get("refusal") for each in contents)))
        return Part("text" if kind == "message" else "thinking", pieces=[text] if text else [])
    given = next(filter(None, map(item.get, ("arguments", "input", "action", "operation", "code", "queries"))), None)
    label = "tool call" if kind.endswith("_call") else kind
    return Part(label, item.get("name") or kind, item.get("call_id") or item.get("id") or "", [given] if given else [])


def _anthropic(reply: Assembled, event: Json) -> None:
    index, delta = event.get("index"), event.get("delta") or {}
    match event["type"]:
        case "message_start":
            reply.model = event["message"].get("model") or ""
            reply.usage |= event["message"].get("usage") or {}
            for place, block in enumerate(event["message"].get("content") or ()):
                reply.parts["opening", place] = _content_block(block)
        case "content_block_start":
            reply.parts[index] = _content_block(event["content_block"])
        case "content_block_delta":
            pieces = map(delta.get, ("text", "thinking", "partial_json", "content"))
            reply.add(index, "text", next(filter(None, pieces), None))
        case "message_delta":
            reply.finish = delta.get("stop_reason") or reply.finish
            reply.usage |= event.get("usage") or {}


def _content_block(block: Json) -> Part:
    kind = block.get("type") or "block"
    given = next(filter(None, map(block.get, ("text", "thinking", "input", "content"))), None)
    label = "tool call" if kind.endswith("tool_use") else kind.replace("_", " ")
    return Part(label, block.get("name") or "", block.get("id") or "", [given] if given else [])


def _gemini(reply: Assembled, event: Json) -> None:
    reply.model = event.get("modelVersion") or reply.model
    reply.usage |= event.get("usageMetadata") or {}
    reply.finish = (event.get("promptFeedback") or {}).get("blockReason") or reply.finish
    for candidate in event.get("candidates") or ():
        index = candidate.get("index") or 0
        of = f" (choice {index + 1})" if index else ""
        reply.finish = candidate.get("finishReason") or reply.finish
        for part in (candidate.get("content") or {}).get("parts") or ():
            if call := part.get("functionCall"):
                reply.append(
                    f"tool call{of}", call.get("args") or call.get("partialArgs"), call.get("name"), call.get("id")
                )
            elif "text" in part:
                kind = "thinking" if part.get("thought") else "text"
                reply.add((index, kind), f"{kind}{of}", part["text"])
            elif data := part.get("inlineData"):
                reply.append(f"data{of}", None, data.get("mimeType") or "unknown")
            else:
                reply.append(f"other{of}", {key: value for key, value in part.items() if key != "thoughtSignature"})
