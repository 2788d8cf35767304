//! A local realm: `/about`, Archipelago, gatekeeper and ws-room.
