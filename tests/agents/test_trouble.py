"""The providers' messages that the mock API does not provoke."""

import pytest

from lanes.agents.trouble import known_cause
from lanes.model.agents import Ending

MESSAGES = {
    Ending.UNUSABLE: (
        "Your access token could not be refreshed. Please log out and sign in again.",
        "unexpected status 402",
        "400 You're out of extra usage. Add more and keep going.",
        "You hit your spend cap set in your workspace.",
        "429 Quota exceeded for requests, limit: 0. Please retry in 20s.",
        "Your access was terminated for breaking our usage policies.",
        "403 That plan is currently unavailable.",
    ),
    Ending.LIMITED: (
        "You have hit your ChatGPT usage limit (plus plan). Try again in ~41 min.",
        "You're out of extra usage · resets 3pm (UTC)",
        "Rate limit reached. Add a payment method on the billing page.",
        "Throttling error: Too many tokens, please wait.",
        "429 Too many tokens were processed today.",
        "429 This API key is too busy.",
        "You have exhausted your capacity on this model.",
    ),
    Ending.OVERLOADED: (
        "We're currently experiencing high demand",
        "unexpected status 502",
        "terminated",
        "The gateway said 504",
        '{"type":"error","error":{"type":"api_error","message":"Zork."}}',
        "Some API error (524): Zork.",
        "503 The authentication service is down.",
        "Connection reset after 3 tries",
        "[API Error: UND_ERR_SOCKET]",
        "Model stream ended without a finish reason.",
    ),
    Ending.FAILED: (
        "prompt is too long: 200,429 tokens > 200,000 maximum",
        "500 The request exceeds the available context size.",
        "413 status code (no body)",
        "429 Request too large for this model on tokens per min: Limit 30000, Requested 50000",
        "stream disconnected before completion: Incomplete response returned, reason: content_filter",
        "This request has been flagged for possible cybersecurity risk.",
        "Provider stopped with: PROHIBITED_CONTENT",
    ),
}


@pytest.mark.parametrize("ending", MESSAGES)
def test_the_cause(ending):
    assert {each: known_cause(each) for each in MESSAGES[ending]} == dict.fromkeys(MESSAGES[ending], ending)


@pytest.mark.parametrize("message", ["the patch failed at line 429", "400 Zork.", "500,000 zorks"])
def test_an_unknown_error_has_no_cause(message):
    assert known_cause(message) is None
