"""The tools of the survey's agent."""

import segue


@segue.tool
async def echo(text: str) -> str:
    """Says it again."""
    return text


@segue.tool(approval="staff")
async def refund(text: str) -> str:
    """Gives money back."""
    return f"Refunded {text}."
