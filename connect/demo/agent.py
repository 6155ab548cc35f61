"""An agent that never gives up: each attempt adds another test log to its prompt. It knows nothing of Connect."""

import json
import os
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

_TEST_LOG = "FAILED tests/test_checkout.py::test_total - AssertionError\n" * 400


def main() -> None:
    opener = build_opener(ProxyHandler({}))
    messages = [{"role": "user", "content": "Make the tests pass."}]
    while True:
        messages.append({"role": "user", "content": _TEST_LOG})
        body = json.dumps({"model": "demo-large", "messages": messages}).encode()
        try:
            with opener.open(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)) as response:
                reply = json.load(response)
        except HTTPError as error:
            print(f"agent: {json.load(error)['error']['message']} Retrying...", flush=True)
            time.sleep(2)
            continue
        message = reply["choices"][0]["message"]
        messages.append(message)
        print(f"agent: [{reply['usage']['total_tokens']:>6,} tokens] {message['content']}", flush=True)


if __name__ == "__main__":
    main()
