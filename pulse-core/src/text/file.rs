//! Turning a file's bytes into text.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_8};

/// How many bytes are decoded at a time.
const CHUNK_BYTES: usize = 8192;

/// Reads a text file of at most `max_bytes`, counted as UTF-8.
///
/// The file is UTF-8, or UTF-16 in either byte order if it starts with a byte order mark, as
/// Windows PowerShell writes it. The mark is left out, and line ends are kept as they are.
///
/// ```
/// use pulse_core::text;
///
/// assert_eq!(text::read(&b"\xff\xfeZ\0o\0\xeb\0"[..], 100)?, "Zoë");
/// let latin1 = text::read(&b"Ann\nZo\xeb\n"[..], 100).unwrap_err();
/// assert_eq!(latin1.to_string(), "line 2: not UTF-8; save the file as UTF-8");
/// # Ok::<(), text::ReadError>(())
/// ```
pub fn read(source: impl Read, max_bytes: usize) -> Result<String, ReadError> {
    let (mut lines, mut text) = (Lines::new(BufReader::new(source), max_bytes), String::new());
    loop {
        match lines.next_line() {
            Ok(None) => return Ok(text),
            Ok(Some(line)) if text.len() + line.len() <= max_bytes => text += line,
            Ok(Some(_)) => return Err(ReadError { line: None, cause: Cause::TooLong(max_bytes) }),
            Err(cause) => {
                let is_about_a_line = matches!(cause, Cause::NotText | Cause::CutOff);
                return Err(ReadError { line: is_about_a_line.then_some(lines.number()), cause });
            }
        }
    }
}

/// Why a text file cannot be read. Where bytes are not text, it names their line.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    line: Option<usize>,
    cause: Cause,
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        self.cause.fmt(f)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not UTF-8; save the file as UTF-8")]
    NotText,
    #[error("the file ends in the middle of a character; save it as UTF-8")]
    CutOff,
    #[error("longer than {}", size(*.0))]
    TooLong(usize),
}

fn size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

/// The lines of a file in the encodings of [`read`]. It holds one line and one chunk at most.
pub(crate) struct Lines<R> {
    source: R,
    max_line_bytes: usize,
    decoder: Decoder,
    /// What is decoded. The part before `start` has been handed out.
    text: String,
    start: usize,
    /// What follows `text`, once that is known to be the end of the file or an error.
    end: Option<Result<(), Cause>>,
    number: usize,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(source: R, max_line_bytes: usize) -> Self {
        let (decoder, text) = (UTF_8.new_decoder(), String::new());
        Self { source, max_line_bytes, decoder, text, start: 0, end: None, number: 0 }
    }

    /// The number of the line that was asked for last, from 1.
    pub(crate) fn number(&self) -> usize {
        self.number
    }

    /// The next line with its line end.
    pub(crate) fn next_line(&mut self) -> Result<Option<&str>, Cause> {
        self.number += 1;
        let mut length = 0;
        loop {
            let unsearched = &self.text[self.start + length..];
            let line_end = unsearched.find('\n');
            length += line_end.map_or(unsearched.len(), |at| at + 1);
            if length > self.max_line_bytes {
                return Err(Cause::TooLong(self.max_line_bytes));
            } else if line_end.is_some() {
                break;
            } else if let Some(end) = &mut self.end {
                std::mem::replace(end, Ok(()))?;
                break;
            }
            self.decode_chunk()?;
        }
        let line = &self.text[self.start..][..length];
        self.start += length;
        // No text holds a NUL, but UTF-16 that lacks its mark reads as UTF-8 that is full of them.
        if line.contains('\0') {
            return Err(Cause::NotText);
        }
        // Files that were joined have a mark at the start of each part.
        Ok((length > 0).then(|| line.trim_start_matches('\u{feff}')))
    }

    fn decode_chunk(&mut self) -> io::Result<()> {
        self.text.drain(..std::mem::take(&mut self.start));
        let bytes = match self.source.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            bytes => bytes?,
        };
        let (chunk, is_last) = (&bytes[..bytes.len().min(CHUNK_BYTES)], bytes.is_empty());
        let room = self.decoder.max_utf8_buffer_length_without_replacement(chunk.len());
        self.text.reserve(room.expect("a chunk is small"));
        let (outcome, read) =
            self.decoder.decode_to_string_without_replacement(chunk, &mut self.text, is_last);
        self.source.consume(read);
        self.end = match outcome {
            DecoderResult::Malformed(..) if is_last => Some(Err(Cause::CutOff)),
            DecoderResult::Malformed(..) => Some(Err(Cause::NotText)),
            _ => is_last.then_some(Ok(())),
        };
        Ok(())
    }
}

impl<R> fmt::Debug for Lines<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").field("number", &self.number).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text_however_its_bytes_arrive() {
        // U+0A0A is made of the bytes of a line end.
        let text = "Zoë \u{a0a} 👋\r\n\n".repeat(1000) + "end";
        let marked = format!("\u{feff}{text}");
        for bytes in [
            text.clone().into_bytes(),
            marked.clone().into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
        ] {
            for cut in 0..30 {
                let source = bytes[..cut].chain(&bytes[cut..]);
                assert_eq!(read(source, text.len()).unwrap(), text);
            }
        }
    }

    #[test]
    fn files_that_were_joined_lose_every_mark() {
        assert_eq!(read("\u{feff}a\n\u{feff}b".as_bytes(), 9).unwrap(), "a\nb");
    }

    #[test]
    fn bytes_that_are_not_text_are_named_by_their_line() {
        let lone_surrogate = [&utf16("\u{feff}a\n\n", u16::to_le_bytes)[..], b"\0\xd8a\0"].concat();
        for (bytes, line) in [
            ([&b"ok\n".repeat(5000)[..], b"Zo\xeb\nok\n"].concat(), 5001),
            (b"ok\nZo\xc3".to_vec(), 2),
            (lone_surrogate, 3),
            (utf16("no mark\n", u16::to_le_bytes), 1),
        ] {
            let error = read(&bytes[..], 1 << 20).unwrap_err().to_string();
            assert!(error.starts_with(&format!("line {line}: ")), "{error}");
            assert!(error.ends_with("as UTF-8"), "{error}");
        }
    }

    #[test]
    fn an_endless_file_is_refused_at_the_limit() {
        for byte in *b"x\n" {
            let error = read(io::repeat(byte), 64 << 10).unwrap_err();
            assert_eq!(error.to_string(), "longer than 64 KiB");
        }
    }
}
