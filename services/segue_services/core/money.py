"""Money, in nano-dollars."""

from segue import pb


def cost_of(price: pb.Price, input_tokens: int, output_tokens: int) -> int:
    """An estimate, which knows nothing of caches."""
    nanos = input_tokens * price.input_nanos_per_million + output_tokens * price.output_nanos_per_million
    return nanos // 1_000_000
