//! A realm's rooms: discovery, sign-in, retries and the messages that travel through them.

pub mod io;
