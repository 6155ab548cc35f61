"""Replies in Gemini's formats, written for these tests."""

from tests.support.replies import Reply, event, json_reply, stream_reply

USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 15, "thoughtsTokenCount": 5, "totalTokenCount": 120}
INTERACTION_USAGE = {"total_input_tokens": 100, "total_output_tokens": 15, "total_thought_tokens": 5}


def content(model, usage=USAGE, text="Hello there", **candidate):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP", **candidate}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}


def content_chunks(model):
    running = {"promptTokenCount": 100, "candidatesTokenCount": 1, "totalTokenCount": 101}
    return [content(model, running, "Hello", finishReason=None), content(model, text=" there")]


def interaction(model, usage=INTERACTION_USAGE):
    steps = [{"type": "model_output", "content": [{"type": "text", "text": "Hello there"}]}]
    return {"id": "i1", "status": "completed", "model": model, "steps": steps, "usage": usage}


def interaction_events(model):
    opening = {"id": "i1", "status": "in_progress", "model": model}
    items = [
        {"event_type": "interaction.created", "interaction": opening},
        {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "Hello there"}},
        {"event_type": "step.stop", "index": 0},
        {
            "event_type": "interaction.completed",
            "interaction": {"id": "i1", "status": "completed", "usage": INTERACTION_USAGE},
        },
    ]
    return [*map(event, items), event("[DONE]")]


def gemini_reply(request):
    """As `usual_reply`, for Gemini's paths. `None` for any other."""
    path, _, query = request.path.partition("?")
    model, _, method = path.rpartition("/")[2].partition(":")
    if method == "generateContent":
        return json_reply(content(model))
    if method == "streamGenerateContent":
        return stream_reply(map(event, content_chunks(model)))
    if method == "countTokens":
        return json_reply({"totalTokens": 7})
    if method == "batchEmbedContents":
        return json_reply({"embeddings": [{"values": [0.5]}], "usageMetadata": {"promptTokenCount": 100}})
    if path.endswith("/interactions"):
        model = request.json["model"]
        return stream_reply(interaction_events(model)) if request.json.get("stream") else json_reply(interaction(model))
    if path.startswith("/upload/") and "upload_id" in query:
        reply = json_reply({"file": {"name": "files/f1", "sizeBytes": str(len(request.body))}})
        return Reply(reply.body, headers={**reply.headers, "x-goog-upload-status": "final"})
    if path.startswith("/upload/"):
        return Reply(b"", headers={"x-goog-upload-url": f"https://{request.headers['host']}{path}?upload_id=1"})
    return None
