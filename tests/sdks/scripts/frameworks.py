"""Python's agent frameworks, used as their guides show. Each case imports its own, since that is the slow part."""

import os

from cases import main

HI = [{"role": "user", "content": "Hi"}]


def _plain_loop(client, model, messages=HI):
    stream = client.chat.completions.create(model=model, messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream)


def plain_loop(model):
    from openai import OpenAI

    return _plain_loop(OpenAI(), model, [{"content": "Hi", "role": "user"}])


def plain_loop_on_api_base(model):
    from openai import OpenAI

    return _plain_loop(OpenAI(base_url=os.environ["OPENAI_API_BASE"]), model)


def azure(model):
    from openai import AzureOpenAI

    return _plain_loop(AzureOpenAI(), model)


def azure_entra(model):
    from openai import AzureOpenAI

    return _plain_loop(AzureOpenAI(azure_ad_token_provider=lambda: "made-up-entra-token"), model)


def _anthropic(client, model):
    return client.messages.create(model=model, messages=HI, max_tokens=50).content[0].text


def anthropic_vertex(model):
    from anthropic import AnthropicVertex

    return _anthropic(AnthropicVertex(region="us-east5", project_id="p", access_token="made-up-token"), model)


def anthropic_federated(model):
    from anthropic import Anthropic, WorkloadIdentityCredentials

    login = WorkloadIdentityCredentials(
        identity_token_provider=lambda: "made-up-jwt", federation_rule_id="fdrl_1", organization_id="org"
    )
    return _anthropic(Anthropic(credentials=login), model)


def _langchain_stream(chat):
    first, *rest = chat.stream("Hi")
    whole = sum(rest, first)
    return [whole.text, whole.usage_metadata and whole.usage_metadata["total_tokens"]]


def langchain_openai(model):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=model).invoke("Hi").text


def langchain_openai_stream(model):
    from langchain_openai import ChatOpenAI

    return _langchain_stream(ChatOpenAI(model=model))


async def langchain_openai_astream(model):
    from langchain_openai import ChatOpenAI

    first, *rest = [chunk async for chunk in ChatOpenAI(model=model).astream("Hi")]
    whole = sum(rest, first)
    return [whole.text, whole.usage_metadata["total_tokens"]]


def langchain_responses(model):
    from langchain_openai import ChatOpenAI

    return _langchain_stream(ChatOpenAI(model=model, use_responses_api=True))


def langchain_azure(model):
    from langchain_openai import AzureChatOpenAI

    return _langchain_stream(AzureChatOpenAI(azure_deployment=model, model=model))


def langchain_anthropic(model):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model=model).invoke("Hi").text


def langchain_anthropic_stream(model):
    from langchain_anthropic import ChatAnthropic

    return _langchain_stream(ChatAnthropic(model=model))[0]


async def _pydantic(name):
    from pydantic_ai import Agent

    async with Agent(name).run_stream("Hi") as result:
        return await result.get_output()


async def pydantic_responses(model):
    return await _pydantic(f"openai:{model}")


async def pydantic_chat(model):
    return await _pydantic(f"openai-chat:{model}")


async def pydantic_anthropic(model):
    return await _pydantic(f"anthropic:{model}")


async def pydantic_google(model):
    return await _pydantic(f"google:{model}")


async def pydantic_azure(model):
    return await _pydantic(f"azure:{model}")


async def _agents(model, **options):
    from agents import Agent, OpenAIProvider, RunConfig, Runner

    provider = OpenAIProvider(**options)
    try:
        result = Runner.run_streamed(Agent("a", model=model), "Hi", run_config=RunConfig(model_provider=provider))
        async for _ in result.stream_events():
            pass
        return [result.final_output, result.context_wrapper.usage.total_tokens]
    finally:
        await provider.aclose()


async def agents_responses(model):
    from agents import Agent, Runner

    return (await Runner.run(Agent("a", model=model), "Hi")).final_output


async def agents_chat(model):
    return await _agents(model, use_responses=False)


async def agents_websocket(model):
    return await _agents(model, use_responses_websocket=True)


main(globals())
