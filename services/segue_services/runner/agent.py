"""The agent loop. Each pass looks only at the transcript's last message, so it resumes from anywhere."""

import asyncio
from contextlib import suppress

from segue import pb
from segue.errors import InvalidRequestError, LimitError, ResponseParseError, SegueError
from segue.fold import AGENT_ENDED
from segue_services.core import tracing
from segue_services.core.caller import current_caller
from segue_services.core.contracts import Recorder
from segue_services.core.messages import calls_of, paragraphs, text_message, text_of
from segue_services.runner import output, prompts
from segue_services.runner.desk import Desk, Services
from segue_services.runner.fitting import Window
from segue_services.runner.model_calls import Model
from segue_services.runner.tool_calls import Toolbox


async def run_agent(services: Services, assignment: pb.Assignment, recorder: Recorder) -> None:
    """Takes an agent from its progress to its end. A failure ends up in its status."""
    progress = await recorder.progress(assignment.agent_id)
    if progress.agent.status in AGENT_ENDED:
        return
    desk = Desk(services, assignment, recorder, progress, run_agent)
    if not progress.agent.HasField("info"):
        desk.become(pb.AGENT_STATUS_THINKING, assignment.info)
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": desk.agent.name}
    with tracing.span(f"invoke_agent {desk.agent.name}", attributes):
        try:
            await _work(desk, progress)
        except SegueError as error:
            desk.status(pb.AGENT_STATUS_ERROR, error=error.detail)
        else:
            desk.become(pb.AGENT_STATUS_DONE)
        finally:
            await _release_tools(desk)


async def _work(desk: Desk, progress: pb.Progress) -> None:
    model, toolbox = Model(desk, progress.agent.usage), await Toolbox.open(desk, progress.resumed)
    window = await Window.open(desk, await model.quote(), toolbox.tools)
    if not progress.agent.HasField("start_time"):
        desk.event(prompt=pb.Prompt(system=text_of(window.opening[0]), text=text_of(window.opening[-1])))
    while True:
        last = desk.transcript[-1] if desk.transcript else pb.Message()
        if last.role != pb.ROLE_ASSISTANT:
            try:
                await _reply(desk, model, toolbox, window.prompt())
            except InvalidRequestError:
                if not window.drop_unanswered():
                    raise
        elif calls := calls_of(last):
            _report(desk, await toolbox.call_all(calls), window.tool_result_bytes)
        elif await _accept(desk, text_of(last)):
            return


async def _reply(desk: Desk, model: Model, toolbox: Toolbox, messages: list[pb.Message]) -> None:
    out_of_rounds = sum(message.role == pb.ROLE_TOOL for message in desk.transcript) >= toolbox.most_rounds
    tool_choice = pb.TOOL_CHOICE_UNSPECIFIED
    if out_of_rounds and toolbox.tools:
        tool_choice = pb.TOOL_CHOICE_NONE
        messages.append(text_message(pb.ROLE_USER, prompts.ANSWER_NOW))
    result = await model.reply(messages, toolbox.tools, tool_choice)
    reply = result.message
    if result.tool_calls and out_of_rounds:
        if not result.text.strip():
            raise LimitError(
                f"The agent still called tools after its limit of {toolbox.most_rounds} tool rounds. "
                "Raise its `max_tool_rounds`."
            )
        reply = text_message(pb.ROLE_ASSISTANT, result.text)
    _make_call_ids_unique(reply, messages)
    desk.step(reply)
    if result.dropped_call and not result.tool_calls:
        _ask_again(desk, result.text, "its tool call was cut short, or its arguments were not a JSON object")


def _report(desk: Desk, uses: list[pb.ToolUse], most_bytes: int) -> None:
    """Ends a round of tools. A result that is final becomes the answer."""
    _set_aside_text(desk)
    desk.step(prompts.tool_message(uses, most_bytes))
    if all(use.result.final for use in uses):
        answer = paragraphs(*(use.result.message or use.result.data_json for use in uses)) or "Done."
        desk.append_text("\n\n" + answer if desk.kept_text else answer)
        desk.step(text_message(pb.ROLE_ASSISTANT, answer))


async def _accept(desk: Desk, answer: str) -> bool:
    """Whether the answer stands. If it is empty or breaks the schema, the model is asked again."""
    try:
        if schema := desk.assignment.accepted_schema_json or desk.agent.output_schema_json:
            services = desk.services
            desk.reset_text(await output.extract(answer, schema, services.limits.nesting, services.checker))
        elif not desk.text.strip():
            raise ValueError("it is empty")
    except ValueError as problem:
        _ask_again(desk, answer, str(problem))
        return False
    return True


def _ask_again(desk: Desk, answer: str, problem: str) -> None:
    corrections = sum(message.role == pb.ROLE_USER for message in desk.transcript)
    if corrections >= desk.services.limits.parse_retries:
        raise ResponseParseError(
            f"The model's reply is still not valid after {corrections} corrections: {problem}. "
            "Try a stronger model, a higher `max_output_tokens` or a simpler schema.",
            raw_output=answer,
        )
    _set_aside_text(desk)
    desk.step(text_message(pb.ROLE_USER, prompts.CORRECT.format(problem=problem)))


def _set_aside_text(desk: Desk) -> None:
    """Only a conversation's plain text keeps what was said on the way to the answer."""
    if desk.agent.output_schema_json or not desk.assignment.conversational:
        desk.reset_text("")


def _make_call_ids_unique(reply: pb.Message, earlier: list[pb.Message]) -> None:
    if calls := calls_of(reply):
        taken = {"", *(call.id for message in earlier for call in calls_of(message))}
        for call in calls:
            if call.id in taken:
                call.id = f"call_{len(earlier)}_{len(taken)}"
            taken.add(call.id)


async def _release_tools(desk: Desk) -> None:
    if any(use.call.name.startswith("browser_") for use in desk.tool_uses.values()):
        request = pb.ReleaseToolsRequest(run_id=current_caller().run_id, agent_id=desk.agent_id)
        with suppress(SegueError, TimeoutError):  # the ToolHost also frees what has been idle
            await asyncio.wait_for(desk.services.tools.release_tools(request), 2)
