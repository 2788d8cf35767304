//! Room drivers for Decentraland realms: LiveKit, ws-room, Archipelago and signed HTTP.
