"""The four model APIs, as far as the mock has to speak them. Each reply counts the same tokens."""

import json
import time
import uuid

INPUT, CACHED, OUTPUT = 1000, 200, 50
RESET_AFTER = 7200


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or ())


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def in_code_mode(body):
    """codex gives its newer models one tool, which runs JavaScript that calls the others."""
    return any(item.get("type") == "additional_tools" for item in body.get("input", ()))


class Anthropic:
    program = "claude"

    def conversation(self, body):
        for message in body["messages"]:
            if message["role"] == "user":
                content = message["content"]
                for block in content if isinstance(content, list) else ():
                    if block["type"] == "tool_result":
                        yield "result", text_of(block.get("content"))
                yield "user", text_of(content)

    def expand(self, step):
        if "write" in step:
            return [step | {"tool": "Write", "input": {"file_path": step["write"], "content": step["text"]}}]
        if "edit" in step:
            change = {"file_path": step["edit"], "old_string": step["old"], "new_string": step["new"]}
            return [
                {"tool": "Read", "input": {"file_path": step["edit"]}},
                step | {"tool": "Edit", "input": change},
            ]
        if "run" in step:
            return [step | {"tool": "Bash", "input": {"command": step["run"]}}]
        return [step]

    def reply(self, step, body):
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"]}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        if "tool" in step:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["say"]}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        stop = {"stop_reason": "tool_use" if "tool" in step else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}

    def refusal(self, fault):
        status, kind, message = {
            "auth": (401, "authentication_error", "invalid x-api-key"),
            "credit": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
            "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
            "usage_limit": (429, "rate_limit_error", "This request would exceed your account's limit."),
            "overload": (529, "overloaded_error", "Overloaded"),
            "model": (404, "not_found_error", "model: no such model"),
            "context": (400, "invalid_request_error", "prompt is too long: 300000 tokens > 200000 maximum"),
        }[fault]
        headers = {}
        if fault == "usage_limit":
            headers = {
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(int(time.time()) + RESET_AFTER),
                "anthropic-ratelimit-unified-representative-claim": "five_hour",
            }
        return status, headers, {"type": "error", "error": {"type": kind, "message": message}}


class OpenAI:
    def refusal(self, fault):
        status, kind, message = {
            "auth": (401, "invalid_api_key", "Incorrect API key provided."),
            "credit": (429, "insufficient_quota", "You exceeded your current quota, check your billing."),
            "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached. Please try again in 20s."),
            "usage_limit": (429, "usage_limit_reached", "The usage limit has been reached"),
            "overload": (503, "server_is_overloaded", "The server is overloaded."),
            "model": (404, "model_not_found", "The model does not exist or you do not have access to it."),
            "context": (400, "context_length_exceeded", "Your input exceeds the context window."),
        }[fault]
        error = {"type": kind, "code": kind, "message": message}
        if fault == "usage_limit":
            error |= {"plan_type": "plus", "resets_at": int(time.time()) + RESET_AFTER}
        return status, {}, {"error": error}


class Responses(OpenAI):
    program = "codex"

    def conversation(self, body):
        for item in body["input"]:
            if item.get("type", "").endswith("_call_output"):
                yield "result", text_of(item["output"])
            elif item.get("role") == "user":
                yield "user", text_of(item["content"])

    def expand(self, step):
        def marked(mark, text):
            return "".join(f"{mark}{line}\n" for line in text.splitlines())

        if "write" in step:
            change = f"*** Add File: {step['write']}\n{marked('+', step['text'])}"
        elif "edit" in step:
            change = (
                f"*** Update File: {step['edit']}\n@@\n{marked('-', step['old'])}{marked('+', step['new'])}"
            )
        elif "run" in step:
            # A login shell would reset PATH.
            call = {"cmd": step["run"], "login": False, "yield_time_ms": 30_000}
            return [step | {"tool": "exec_command", "input": call}]
        else:
            return [step]
        return [step | {"tool": "apply_patch", "input": f"*** Begin Patch\n{change}*** End Patch\n"}]

    def reply(self, step, body):
        if "tool" in step and in_code_mode(body):
            step = {"tool": "exec", "input": f"text(await tools.{step['tool']}({json.dumps(step['input'])}))"}
        elif step.get("tool") == "apply_patch" and all(t.get("name") != "apply_patch" for t in body["tools"]):
            step = {"tool": "exec_command", "input": {"cmd": f"apply_patch <<'END'\n{step['input']}END"}}
        if "tool" not in step:
            content = [{"type": "output_text", "text": step["say"]}]
            item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        elif isinstance(step["input"], str):
            item = {"type": "custom_tool_call", "input": step["input"]}
        else:
            item = {"type": "function_call", "arguments": json.dumps(step["input"])}
        if "tool" in step:
            item |= {"name": step["tool"], "call_id": new_id("call")}
        usage = {
            "input_tokens": INPUT,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "total_tokens": INPUT + OUTPUT,
        }
        response = {"id": new_id("resp")}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Completions(OpenAI):
    program = "pi"

    def conversation(self, body):
        for message in body["messages"]:
            if role := {"user": "user", "tool": "result"}.get(message["role"]):
                yield role, text_of(message["content"])

    def expand(self, step):
        if "write" in step:
            return [step | {"tool": "write", "input": {"path": step["write"], "content": step["text"]}}]
        if "edit" in step:
            edits = [{"oldText": step["old"], "newText": step["new"]}]
            return [step | {"tool": "edit", "input": {"path": step["edit"], "edits": edits}}]
        if "run" in step:
            return [step | {"tool": "bash", "input": {"command": step["run"]}}]
        return [step]

    def reply(self, step, body):
        if "tool" in step:
            function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
            delta = {
                "tool_calls": [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]
            }
        else:
            delta = {"content": step["say"]}
        usage = {
            "prompt_tokens": INPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens": OUTPUT,
        }
        finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool" in step else "stop"}
        yield {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield {"choices": [finish], "usage": usage}


class OpenCode(Completions):
    program = "opencode"

    def expand(self, step):
        if "write" in step:
            return [step | {"tool": "write", "input": {"filePath": step["write"], "content": step["text"]}}]
        if "edit" in step:
            change = {"filePath": step["edit"], "oldString": step["old"], "newString": step["new"]}
            return [step | {"tool": "edit", "input": change}]
        return super().expand(step)

    def refusal(self, fault):
        """It tries five more times, and waits for as long as it is told to."""
        status, _, error = super().refusal(fault)
        return status, {"retry-after-ms": "1"}, error


class Gemini:
    program = "gemini"

    def conversation(self, body):
        for content in body["contents"]:
            for part in content["parts"] if content["role"] == "user" else ():
                if "functionResponse" in part:
                    yield "result", "".join(map(str, part["functionResponse"]["response"].values()))
                else:
                    yield "user", part.get("text", "")

    def expand(self, step):
        if "write" in step:
            call = {"file_path": step["write"], "content": step["text"]}
            return [step | {"tool": "write_file", "input": call}]
        if "edit" in step:
            call = {"file_path": step["edit"], "old_string": step["old"], "new_string": step["new"]}
            return [step | {"tool": "replace", "input": call | {"instruction": "As given."}}]
        if "run" in step:
            return [step | {"tool": "run_shell_command", "input": {"command": step["run"]}}]
        return [step]

    def reply(self, step, body):
        if "tool" in step:
            part = {"functionCall": {"name": step["tool"], "args": step["input"]}}
        else:
            part = {"text": step["say"]}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT,
                "cachedContentTokenCount": CACHED,
                "candidatesTokenCount": OUTPUT,
                "totalTokenCount": INPUT + OUTPUT,
            },
        }

    def refusal(self, fault):
        status, kind, message = {
            "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            "credit": (403, "PERMISSION_DENIED", "This API method requires billing to be enabled."),
            "rate_limit": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted. Please retry in 1s."),
            "usage_limit": (429, "RESOURCE_EXHAUSTED", "Your quota will reset after 2h0m0s."),
            "overload": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            "model": (404, "NOT_FOUND", "models/unknown is not found for API version v1beta."),
            "context": (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum allowed."),
        }[fault]
        error = {"code": status, "status": kind, "message": message}
        if fault == "usage_limit":
            delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{RESET_AFTER}s"}
            error["details"] = [delay]
        return status, {}, {"error": error}


BY_ENDPOINT = {
    "/v1/messages": Anthropic(),
    "/v1/responses": Responses(),
    "/v1/chat/completions": Completions(),
    "/opencode/chat/completions": OpenCode(),
    ":streamGenerateContent": Gemini(),
}
