//! Recordings of a run, so that one node can reproduce a desync at a desk.
//!
//! ```no_run
//! use lockstep::recording::{Recorder, Replay};
//! use lockstep::{Leader, LeaderConfig};
//!
//! let mut leader = Leader::solo(LeaderConfig::any(0))?.record(Recorder::create("show.rec")?);
//! leader.begin_frame(b"input")?;
//! leader.end_frame(Some(7))?;
//! leader.finish();
//!
//! let mut replay = Replay::open("show.rec")?;
//! while let Some(frame) = replay.next_frame()? {
//!     println!("frame {} had hash {:?}", frame.number, frame.state_hash);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use crate::{MAX_PAYLOAD_BYTES, Start, StateHasher, take};

const MAGIC: [u8; 12] = *b"LOCKSTEP-REC";
const VERSION: u32 = 1;
const MAX_RECORD_BYTES: usize = MAX_PAYLOAD_BYTES + 64;
const CHECKSUM_BYTES: usize = 8;

const START: u8 = 1;
const FRAME: u8 = 2;
const HASH: u8 = 3;

/// Writes a recording. Hand it to [`Leader::record`](crate::Leader::record) or
/// [`Follower::record`](crate::Follower::record).
///
/// Each payload is written out before it is drawn, so the frame in which a node crashes is kept.
pub struct Recorder {
    out: Box<dyn Write + Send>,
    record: Vec<u8>,
    /// The kind of the previous record.
    previous: Option<u8>,
}

impl Recorder {
    /// Records to a new file. It is an error if one exists: a restart after a crash must not
    /// erase the evidence.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::new(File::create_new(path)?)
    }

    /// Records to `out`.
    pub fn new(mut out: impl Write + Send + 'static) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { out: Box::new(out), record: Vec::new(), previous: None })
    }

    /// Does nothing the second time.
    pub(crate) fn write_start(
        &mut self,
        frame: u64,
        join_data: &[u8],
        snapshot: Option<&[u8]>,
    ) -> io::Result<()> {
        if self.previous.is_some() {
            return Ok(());
        }
        let (frame, length) = (frame.to_le_bytes(), (join_data.len() as u32).to_le_bytes());
        let has_snapshot = [u8::from(snapshot.is_some())];
        self.write(START, &[&frame, &length, join_data, &has_snapshot, snapshot.unwrap_or(&[])])
    }

    pub(crate) fn write_frame(&mut self, number: u64, payload: &[u8]) -> io::Result<()> {
        self.write(FRAME, &[&number.to_le_bytes(), payload])
    }

    /// Does nothing unless a frame is waiting for its hash.
    pub(crate) fn write_hash(&mut self, hash: Option<u64>) -> io::Result<()> {
        match (self.previous, hash) {
            (Some(FRAME), Some(hash)) => self.write(HASH, &[&hash.to_le_bytes()]),
            _ => Ok(()),
        }
    }

    fn write(&mut self, kind: u8, fields: &[&[u8]]) -> io::Result<()> {
        let length = 1 + fields.iter().map(|field| field.len()).sum::<usize>();
        self.record.clear();
        self.record.extend((length as u32).to_le_bytes());
        self.record.push(kind);
        fields.iter().for_each(|field| self.record.extend_from_slice(field));
        self.record.extend(checksum(&self.record[4..]));
        self.previous = Some(kind);
        self.out.write_all(&self.record)?;
        self.out.flush()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

fn checksum(body: &[u8]) -> [u8; CHECKSUM_BYTES] {
    StateHasher::new().bytes(body).finish().to_le_bytes()
}

/// Why a recording cannot be played, or not any further.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file does not begin as a recording does.
    #[error("this is not a lockstep recording")]
    NotARecording,
    /// The file has this format version.
    #[error("this recording has format version {0}; this release reads version {VERSION}")]
    Version(u32),
    /// The file ends before its join data does.
    #[error("the recording ends before the show starts")]
    NeverStarted,
    /// The file was altered at this frame. The frames before it are sound.
    #[error("the recording is damaged at frame {0}")]
    Damaged(u64),
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One frame of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedFrame<'a> {
    /// Its number.
    pub number: u64,
    /// The bytes with which the leader opened it.
    pub payload: &'a [u8],
    /// The hash that the recording node gave, if it got that far.
    pub state_hash: Option<u64>,
}

/// Reads a recording, one frame at a time. A cut-off file plays up to its last whole frame.
#[derive(Debug)]
pub struct Replay<R> {
    input: R,
    start: Start,
    next_number: u64,
    current: Vec<u8>,
    /// The next record, read ahead to see whether it is the current frame's hash.
    ahead: Vec<u8>,
    found: Found,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Found {
    Record,
    End,
    CutOff,
    Damage,
}

impl Replay<BufReader<File>> {
    /// Opens the recording in a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReplayError> {
        Self::new(BufReader::new(File::open(path)?))
    }
}

impl<R: Read> Replay<R> {
    /// Reads a recording from `input`, as far as its start.
    pub fn new(mut input: R) -> Result<Self, ReplayError> {
        let mut record = Vec::new();
        read_up_to(&mut input, MAGIC.len() + 4, &mut record)?;
        match record.strip_prefix(&MAGIC).and_then(|mut rest| take::u32(&mut rest)) {
            Some(VERSION) => {}
            Some(other) => return Err(ReplayError::Version(other)),
            None => return Err(ReplayError::NotARecording),
        }
        let start = match read_record(&mut input, &mut record)? {
            Found::Record => take_start(&record).ok_or(ReplayError::Damaged(0))?,
            Found::End | Found::CutOff => return Err(ReplayError::NeverStarted),
            Found::Damage => return Err(ReplayError::Damaged(0)),
        };
        let found = read_record(&mut input, &mut record)?;
        Ok(Self {
            input,
            next_number: start.frame,
            start,
            current: Vec::new(),
            ahead: record,
            found,
        })
    }

    /// What the recording node was given before its first frame.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// The next frame, or `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<RecordedFrame<'_>>, ReplayError> {
        let number = self.next_number;
        let is_next_frame = |record: &[u8]| {
            record.strip_prefix(&[FRAME]).and_then(|mut rest| take::u64(&mut rest)) == Some(number)
        };
        match self.found {
            Found::End | Found::CutOff => return Ok(None),
            Found::Record if is_next_frame(&self.ahead) => {}
            Found::Record | Found::Damage => return Err(ReplayError::Damaged(number)),
        }
        std::mem::swap(&mut self.current, &mut self.ahead);
        self.found = read_record(&mut self.input, &mut self.ahead)?;
        let state_hash = match (self.found, &self.ahead[..]) {
            (Found::Record, [HASH, hash @ ..]) => hash.try_into().ok().map(u64::from_le_bytes),
            _ => None,
        };
        if state_hash.is_some() {
            self.found = read_record(&mut self.input, &mut self.ahead)?;
        }
        self.next_number = number.wrapping_add(1);
        let payload = &self.current[size_of_val(&FRAME) + size_of_val(&number)..];
        Ok(Some(RecordedFrame { number, payload, state_hash }))
    }

    /// Whether the file ended in the middle of a record. Ask after the last frame.
    pub fn is_cut_off(&self) -> bool {
        self.found == Found::CutOff
    }
}

fn take_start(record: &[u8]) -> Option<Start> {
    let mut fields = record.strip_prefix(&[START])?;
    let mut start = Start::default();
    start.frame = take::u64(&mut fields)?;
    start.join_data = take::bytes(&mut fields)?.to_vec();
    start.snapshot = (take::array(&mut fields)? != [0]).then(|| fields.to_vec());
    Some(start)
}

/// Leaves the record's kind and fields in `record`.
fn read_record(input: &mut impl Read, record: &mut Vec<u8>) -> io::Result<Found> {
    read_up_to(input, 4, record)?;
    let length = match take::u32(&mut &record[..]).map(|length| length as usize) {
        None if record.is_empty() => return Ok(Found::End),
        // After a power cut, some file systems leave zeros where the last writes should be.
        None | Some(0) => return Ok(Found::CutOff),
        Some(length) if length > MAX_RECORD_BYTES => return Ok(Found::Damage),
        Some(length) => length,
    };
    read_up_to(input, length + CHECKSUM_BYTES, record)?;
    if record.len() < length + CHECKSUM_BYTES {
        return Ok(Found::CutOff);
    }
    let (body, stated) = record.split_at(length);
    let found = match stated {
        _ if stated == checksum(body) => Found::Record,
        [0, 0, 0, 0, 0, 0, 0, 0] => Found::CutOff,
        _ => Found::Damage,
    };
    record.truncate(length);
    Ok(found)
}

/// The buffer grows only as bytes arrive.
fn read_up_to(input: &mut impl Read, count: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    input.take(count as u64).read_to_end(buffer).map(drop)
}
