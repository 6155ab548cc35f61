"""google-genai, used as its guide shows."""

import io

from cases import main
from google import genai

client = genai.Client()


def generate(model):
    return client.models.generate_content(model=model, contents="Hi").text


def stream(model):
    return "".join(chunk.text for chunk in client.models.generate_content_stream(model=model, contents="Hi"))


async def async_stream(model):
    chunks = await client.aio.models.generate_content_stream(model=model, contents="Hi")
    return "".join([chunk.text async for chunk in chunks])


def chat(model):
    conversation = client.chats.create(model=model)
    conversation.send_message("Hi")
    return conversation.send_message("Hi again").text


def embed(model):
    return client.models.embed_content(model=model, contents="Hi").embeddings[0].values


def interact(model):
    return client.interactions.create(model=model, input="Hi").output_text


def interact_stream(model):
    events = client.interactions.create(model=model, input="Hi", stream=True)
    return "".join(event.delta.text for event in events if event.event_type == "step.delta")


def count_tokens(_):
    return client.models.count_tokens(model="any", contents="Hi").total_tokens


def upload(_):
    return client.files.upload(file=io.BytesIO(b"notes"), config={"mime_type": "text/plain"}).size_bytes


def cache(_):
    return client.caches.create(model="any", config={"contents": "Hi"}).name


async def live(model):
    async with client.aio.live.connect(model=model):
        return "connected"


def vertex(model):
    from google.oauth2.credentials import Credentials

    with genai.Client(vertexai=True, project="p", location="europe-west4", credentials=Credentials("made-up")) as there:
        return there.models.generate_content(model=model, contents="Hi").text


main(globals())
