//! Text that must be handled with care: what peers wrote, what users saved, and credentials.

#[cfg(feature = "client")]
pub(crate) mod file;

use std::fmt::{self, Write};

#[cfg(feature = "client")]
pub use self::file::{ReadError, read};

/// Displays untrusted text so that it cannot move a cursor, forge a log line or reorder the text
/// around it: control and bidirectional formatting characters appear as `\u{..}` escapes.
///
/// ```
/// use pulse_core::text::Escaped;
///
/// assert_eq!(Escaped("Zoë\x1b[2J\n").to_string(), r"Zoë\u{1b}[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let steers_layout = matches!(
                c,
                '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
            );
            if c.is_control() || steers_layout {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}

/// A server's text, cut to a length fit for a message.
#[cfg(feature = "client")]
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(200).collect()
}

/// A token or password. It has no `Display`, and `Debug` hides it, so it stays out of logs.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps a credential.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The credential itself, for the one place that must send it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
