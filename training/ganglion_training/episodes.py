"""Learns from a site's episodes, as `ganglion episodes --export` writes them.

Only what an operator confirmed or corrected, or what was measured to help, is taken. The rest is
the agent's own opinion, and training on that would only harden its mistakes.
"""

from dataclasses import replace
from typing import Any

from .examples import Example, Question, example_of

VERSION = 1
_ACTIONS = {
    "drop": " drop",
    "challenge": " challenge",
    "rate_limit": " limit",
    "ask_operator": " ask",
    "nothing": " nothing",
}
_KINDS = (
    "syn_flood tcp_reflection tcp_flood udp_amplification udp_flood icmp_flood fragment_flood"
    " http_flood ip_flood carpet_bombing port_scan host_sweep arp_spoofing dhcp_flood dns_tunnel"
    " icmp_tunnel password_guessing benign_surge"
)
_CAUSES = (
    "path_loss full_bottleneck mtu_black_hole stalled_receiver dns_failure dead_service"
    " flapping_link address_conflict link_down high_latency slow_server slow_client none"
)
# In the order of each task's options.
KINDS_BY_TASK = {"kind": _KINDS.split(), "cause": _CAUSES.split()}


def _answer(question: Question, episode: dict[str, Any]) -> int | None:
    feedback = (episode.get("feedback") or [{}])[-1]
    attempts = episode.get("attempts") or []
    rejected = feedback.get("verdict") == "wrong" or any(
        attempt.get("operator_agreed") is False for attempt in attempts
    )
    confirmed = feedback.get("verdict") == "right"
    helped = [a["remedy"] for a in attempts if a.get("helped") and not rejected]

    if question.task in KINDS_BY_TASK:
        if feedback.get("kind") in KINDS_BY_TASK[question.task]:
            return KINDS_BY_TASK[question.task].index(feedback["kind"])
        return question.answer if confirmed or helped else None
    if question.task != "action":
        return question.answer if confirmed else None
    # This prompt shows the kind as it was taken, and none of the notes.
    if episode.get("notes") or feedback.get("kind") not in (None, "", episode.get("kind")):
        return None
    option = _ACTIONS.get(feedback.get("remedy") or (helped[-1] if helped else ""))
    if option in question.options:
        return question.options.index(option)
    return question.answer if confirmed else None


def examples_of(episode: dict[str, Any]) -> list[tuple[str, Example]]:
    """Each with its kind."""
    if episode["version"] > VERSION:
        raise ValueError(f"its version is {episode['version']}, and this trainer reads {VERSION}")
    examples = []
    for case in episode["cases"]:
        example = example_of(case)
        questions = tuple(
            replace(question, answer=answer)
            for question in example.questions
            if (answer := _answer(question, episode)) is not None
        )
        if questions:
            examples.append((case["kind"], Example(example.stem, questions)))
    return examples
