"""The little that Connect needs to know of a request's body."""

import json
import re
from dataclasses import dataclass

from connect.gateway.compression import Undecodable, decoder_for
from connect.gateway.wire_json import Fields, name, part, parts

MAX_BODY_BYTES = 256 * 1024 * 1024
"""For a model call, after decompression. Providers stop at 32 to 100 MB."""

_FIELDS = Fields("model", "stream", "stream_options", "background", "fallbacks")
_TOOLS = Fields("tools")
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


@dataclass(frozen=True, slots=True)
class ModelRequest:
    body: bytes = b""
    """Decompressed."""
    problem: str | None = None
    """Why the body could not be read."""
    model: str | None = None
    other_models: tuple[str, ...] = ()
    """Advisors and fallbacks, which the provider may run as well."""
    streams_without_usage: bool = False
    background: bool = False

    def asking_for_usage(self) -> bytes:
        if b'"stream_options"' not in self.body:
            return self.body.rstrip()[:-1] + b',"stream_options":{"include_usage":true}}'
        document = json.loads(self.body, strict=False)
        document["stream_options"] = {**part(document, "stream_options"), "include_usage": True}
        return json.dumps(document, separators=(",", ":")).encode()


def read_request(path: str, raw: bytes, content_encoding: str, *, has_advisors: bool) -> ModelRequest:
    try:
        body = _decompressed(raw, content_encoding)
    except Undecodable as error:
        return ModelRequest(raw, problem=str(error))
    fields = _FIELDS.read(body)
    if type(fields) is not dict:
        return ModelRequest(body, problem="its body is not a JSON object")
    helpers = parts(fields, "fallbacks")
    if has_advisors and b'"advisor_' in body:
        helpers += parts(_TOOLS.read(body), "tools")
    # Azure runs the deployment in the path, whatever the body says.
    deployment = _DEPLOYMENT.search(path)
    return ModelRequest(
        body,
        model=name({"model": deployment[1]} if deployment else fields, "model"),
        other_models=tuple(filter(None, (name(helper, "model") for helper in helpers))),
        streams_without_usage=fields.get("stream") is True and not part(fields, "stream_options").get("include_usage"),
        background=bool(fields.get("background")),
    )


def _decompressed(raw: bytes, content_encoding: str) -> bytes:
    decode = decoder_for(content_encoding)
    pieces, size = [], 0
    for piece in decode(raw) if decode else (raw,):
        size += len(piece)
        if size > MAX_BODY_BYTES:
            raise Undecodable(f"its body is larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
        pieces.append(piece)
    return b"".join(pieces)
