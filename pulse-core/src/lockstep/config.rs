//! What a node is told before it starts.

use std::net::SocketAddr;
use std::time::Duration;

use super::proof::Key;
use super::{LEADER_NAME, MAX_FOLLOWERS, MAX_PAYLOAD_BYTES};
use crate::text::Escaped;

const MAX_NAME_BYTES: usize = 64;
const MAX_BUILD_ID_BYTES: usize = 128;

/// A configuration that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// See [`check_name`].
    #[error(
        "\"{}\" cannot name a node: use 1 to {MAX_NAME_BYTES} bytes of printable text \
         with no space at either end, other than \"{LEADER_NAME}\"",
        Escaped(.0)
    )]
    BadName(String),
    /// Two followers have this name.
    #[error("two nodes are named \"{}\"", Escaped(.0))]
    DuplicateName(String),
    /// This node is marked essential but is not among the named followers.
    #[error("\"{}\" is marked essential but is not one of the followers", Escaped(.0))]
    UnknownEssential(String),
    /// This node is named as the standby but is not among the followers.
    #[error("\"{}\" is named as the standby but is not one of the followers", Escaped(.0))]
    UnknownStandby(String),
    /// There are more than [`MAX_FOLLOWERS`].
    #[error("{0} followers are too many: the limit is {MAX_FOLLOWERS}")]
    TooManyFollowers(usize),
    /// The build id has this many bytes.
    #[error("the build id has {0} bytes: the limit is {MAX_BUILD_ID_BYTES}")]
    BuildIdTooLong(usize),
    /// The join data has this many bytes.
    #[error("the join data has {0} bytes: the limit is {MAX_PAYLOAD_BYTES}")]
    JoinDataTooLarge(usize),
}

/// Checks that `name` can name a follower: 1 to 64 bytes of printable text with no space at
/// either end, other than [`LEADER_NAME`].
pub fn check_name(name: &str) -> Result<(), ConfigError> {
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len());
    if fits && name != LEADER_NAME && name.trim() == name && Escaped(name).to_string() == name {
        Ok(())
    } else {
        Err(ConfigError::BadName(name.to_owned()))
    }
}

/// How long to wait for a node before warning, and before giving up on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub(super) warning: Duration,
    pub(super) deadline: Option<Duration>,
}

impl Limit {
    /// Warns after `span`, again each time the wait has doubled, and never gives up.
    pub const fn warn_after(span: Duration) -> Self {
        Self { warning: span, deadline: None }
    }

    /// Also gives up after `span`.
    #[must_use]
    pub const fn give_up_after(self, span: Duration) -> Self {
        Self { deadline: Some(span), ..self }
    }

    pub(super) const fn without_deadline(self) -> Self {
        Self::warn_after(self.warning)
    }
}

/// The limits on each kind of wait. By default there are warnings and no deadlines.
///
/// The leader applies them to each follower. A follower applies them to silence from the leader,
/// which gives a sign of life five times a second while it waits for another node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Until all followers have joined. Warns after 5 s.
    pub join: Limit,
    /// A node's first frame, in which it may load a level and compile shaders. Warns after 10 s.
    pub first_frame: Limit,
    /// Each later frame. Warns after 1 s.
    pub frame: Limit,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            join: Limit::warn_after(Duration::from_secs(5)),
            first_frame: Limit::warn_after(Duration::from_secs(10)),
            frame: Limit::warn_after(Duration::from_secs(1)),
        }
    }
}

impl Limits {
    pub(super) fn for_frame(&self, is_first: bool) -> Limit {
        if is_first { self.first_frame } else { self.frame }
    }
}

/// What happens when a follower closes, dies or misses a deadline after the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossPolicy {
    /// Every node stops.
    #[default]
    StopAll,
    /// The others go on without it, unless it is essential.
    Drop,
    /// As [`Drop`](Self::Drop), and it may come back from a snapshot that the leader supplies.
    DropAndRejoin,
}

/// What both ends must agree on.
#[derive(Clone, Debug, Default)]
pub(super) struct Terms {
    pub(super) build_id: String,
    pub(super) layout_hash: Option<u64>,
    pub(super) key: Option<Key>,
}

impl Terms {
    fn check(&self) -> Result<(), ConfigError> {
        match self.build_id.len() {
            0..=MAX_BUILD_ID_BYTES => Ok(()),
            length => Err(ConfigError::BuildIdTooLong(length)),
        }
    }
}

/// The settings of a leader.
#[derive(Clone, Debug)]
pub struct LeaderConfig {
    pub(super) followers: usize,
    /// Empty if any name will do.
    pub(super) names: Vec<String>,
    pub(super) essential: Vec<String>,
    pub(super) terms: Terms,
    pub(super) limits: Limits,
    pub(super) loss_policy: LossPolicy,
    pub(super) swap_barrier: bool,
    pub(super) join_data: Vec<u8>,
    pub(super) standby: Option<String>,
    pub(super) takeover_timeout: Duration,
}

impl LeaderConfig {
    /// Waits for this many followers, whatever their names.
    pub fn any(followers: usize) -> Self {
        Self {
            followers,
            names: Vec::new(),
            essential: Vec::new(),
            terms: Terms::default(),
            limits: Limits::default(),
            loss_policy: LossPolicy::default(),
            swap_barrier: false,
            join_data: Vec::new(),
            standby: None,
            takeover_timeout: Duration::from_secs(5),
        }
    }

    /// Waits for exactly these followers.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        Self { followers: names.len(), names, ..Self::any(0) }
    }

    /// The same settings for a leader that runs alone.
    #[must_use]
    pub fn without_followers(self) -> Self {
        Self { followers: 0, names: Vec::new(), essential: Vec::new(), standby: None, ..self }
    }

    /// Refuses followers with another build id, such as a commit hash. The default is empty.
    #[must_use]
    pub fn with_build_id(mut self, id: impl Into<String>) -> Self {
        self.terms.build_id = id.into();
        self
    }

    /// Refuses followers that state another layout hash.
    #[must_use]
    pub fn with_layout_hash(mut self, hash: u64) -> Self {
        self.terms.layout_hash = Some(hash);
        self
    }

    /// Refuses followers that cannot prove that they know `secret`, which is never sent.
    ///
    /// This keeps stray machines out. It neither encrypts nor authenticates the frames, so it
    /// does not stop someone who can read or alter the traffic, and a recorded handshake lets
    /// them test guesses: use a long random secret.
    #[must_use]
    pub fn with_secret(mut self, secret: &str) -> Self {
        self.terms.key = Some(Key::new(secret));
        self
    }

    /// Sets when to warn about a follower and when to give up on it.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets what the loss of a follower does.
    #[must_use]
    pub fn with_loss_policy(self, loss_policy: LossPolicy) -> Self {
        Self { loss_policy, ..self }
    }

    /// Marks a follower whose loss stops the cluster under any policy.
    #[must_use]
    pub fn with_essential(mut self, name: impl Into<String>) -> Self {
        self.essential.push(name.into());
        self
    }

    /// With the swap barrier on, no node presents a frame until all have drawn it.
    #[must_use]
    pub fn with_swap_barrier(self, swap_barrier: bool) -> Self {
        Self { swap_barrier, ..self }
    }

    /// Sets what each follower receives once, before its first frame: random seeds, for example.
    #[must_use]
    pub fn with_join_data(self, data: impl Into<Vec<u8>>) -> Self {
        Self { join_data: data.into(), ..self }
    }

    /// Names the follower that takes over if this leader dies or, given a frame deadline, falls
    /// silent. It takes over once: the new leader has no standby.
    ///
    /// The standby leads only if more than half of the followers, itself included, come to it,
    /// and all that the loss policy requires. A leader that loses its standby stops unless it
    /// keeps at least half, so a cut network never has two leaders that both finish frames.
    #[must_use]
    pub fn with_standby(self, name: impl Into<String>) -> Self {
        Self { standby: Some(name.into()), ..self }
    }

    /// Sets how long the standby waits for followers that do not come to it at once. It must
    /// outlast a follower's longest frame. The default is 5 s.
    #[must_use]
    pub fn with_takeover_timeout(self, takeover_timeout: Duration) -> Self {
        Self { takeover_timeout, ..self }
    }

    /// `None` if any name may take the seat. The standby always has a seat of its own.
    pub(super) fn seat_name(&self, index: usize) -> Option<String> {
        self.names.get(index).or(self.standby.as_ref().filter(|_| index == 0)).cloned()
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if self.followers > MAX_FOLLOWERS {
            return Err(ConfigError::TooManyFollowers(self.followers));
        }
        if self.join_data.len() > MAX_PAYLOAD_BYTES {
            return Err(ConfigError::JoinDataTooLarge(self.join_data.len()));
        }
        for (index, name) in self.names.iter().enumerate() {
            check_name(name)?;
            if self.names[..index].contains(name) {
                return Err(ConfigError::DuplicateName(name.clone()));
            }
        }
        let is_unknown = |name: &&String| !self.names.is_empty() && !self.names.contains(name);
        if let Some(name) = &self.standby {
            check_name(name)?;
            if self.followers == 0 || is_unknown(&name) {
                return Err(ConfigError::UnknownStandby(name.clone()));
            }
        }
        match self.essential.iter().find(is_unknown) {
            Some(name) => Err(ConfigError::UnknownEssential(name.clone())),
            None => self.terms.check(),
        }
    }
}

/// The settings of a follower.
#[derive(Clone, Debug)]
pub struct FollowerConfig {
    pub(super) name: String,
    pub(super) terms: Terms,
    pub(super) limits: Limits,
    pub(super) connect_timeout: Duration,
    pub(super) standby_address: Option<SocketAddr>,
}

impl FollowerConfig {
    /// A follower that asks for the seat `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            terms: Terms::default(),
            limits: Limits::default(),
            connect_timeout: Duration::from_secs(5),
            standby_address: None,
        }
    }

    /// Sets how long to keep trying for a seat. The default is 5 s.
    #[must_use]
    pub fn with_connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Lets this follower be the [standby](LeaderConfig::with_standby), listening on `address`.
    /// With an unspecified IP address, the others call the one that the leader sees.
    #[must_use]
    pub fn with_standby_address(self, address: SocketAddr) -> Self {
        Self { standby_address: Some(address), ..self }
    }

    /// The address given to [`with_standby_address`](Self::with_standby_address), for a driver
    /// to listen on.
    pub fn standby_address(&self) -> Option<SocketAddr> {
        self.standby_address
    }

    /// Sets when to warn about a silent leader and when to give up on it.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// See [`LeaderConfig::with_build_id`].
    #[must_use]
    pub fn with_build_id(mut self, id: impl Into<String>) -> Self {
        self.terms.build_id = id.into();
        self
    }

    /// See [`LeaderConfig::with_layout_hash`].
    #[must_use]
    pub fn with_layout_hash(mut self, hash: u64) -> Self {
        self.terms.layout_hash = Some(hash);
        self
    }

    /// See [`LeaderConfig::with_secret`]. The leader must prove that it knows the secret too.
    #[must_use]
    pub fn with_secret(mut self, secret: &str) -> Self {
        self.terms.key = Some(Key::new(secret));
        self
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        check_name(&self.name)?;
        self.terms.check()
    }
}
