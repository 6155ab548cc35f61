"""What `-v` prints."""

from connect.gateway.account import Account
from connect.gateway.inspection.comments import describe_call, describe_refusal
from connect.run.notices import Notices


def announce_calls(account: Account, notices: Notices) -> None:
    account.on_call = lambda call: notices.say(describe_call(call))
    account.on_refusal = lambda refusal: notices.say(describe_refusal(refusal))
