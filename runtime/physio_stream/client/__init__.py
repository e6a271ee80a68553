"""Send packets to a hub, and subscribe to its estimates."""

from physio_stream.client.sender import Sender
from physio_stream.client.subscription import Subscription, subscribe

__all__ = ["Sender", "Subscription", "subscribe"]
