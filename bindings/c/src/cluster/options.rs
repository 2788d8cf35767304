//! A node's settings.

use std::ffi::c_char;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use lockstep::layout::listening_ip;
use lockstep::recording::Recorder;
use lockstep::{FollowerConfig, LeaderConfig, Limits, LossPolicy};

use super::layout::{LAYOUTS, LockstepLayout};
use crate::memory::{Options, optional_text, slice, texts};
use crate::status::{Failure, Outcome, choose};

/// What happens when a follower closes, dies or misses a deadline.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum LockstepLossPolicy {
    /// Every node stops.
    StopAll = 0,
    /// The others go on without it, unless it is essential.
    Drop = 1,
    /// As that, and it may come back from a snapshot that the leader supplies.
    DropAndRejoin = 2,
}

/// The settings of a leader or a follower. Zero it, set `size`, then set what differs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepOptions {
    /// The `sizeof` of this struct.
    size: usize,
    /// The rig. A leader waits for its nodes, and nodes with different layouts refuse each other.
    pub(super) layout: *const LockstepLayout,
    /// For a leader without a layout: the followers' names, or null if any will do.
    follower_names: *const *const c_char,
    /// For a leader without a layout: how many followers to wait for.
    follower_count: usize,
    /// Nodes with another build id are refused.
    build_id: *const c_char,
    /// Nodes that do not know this are refused.
    secret: *const c_char,
    /// For a leader: what each follower receives before its first frame, such as random seeds.
    join_data: *const u8,
    /// The bytes in `join_data`.
    join_data_size: usize,
    /// For a leader: the follower that takes over if it dies, unless the layout names one.
    standby: *const c_char,
    /// For that follower: the `HOST:PORT` on which it listens. A layout's standby finds a free port.
    standby_address: *const c_char,
    /// A new file to record the run to.
    record_path: *const c_char,
    /// How long a leader waits for its followers (0: for ever), or a follower for a seat (0: 5 s).
    join_timeout_ms: u32,
    /// How long a node may take over its first frame (0: for ever).
    first_frame_timeout_ms: u32,
    /// How long a node may take over a later frame (0: for ever).
    frame_timeout_ms: u32,
    /// For a leader: a `LockstepLossPolicy`.
    loss_policy: u32,
    /// For a leader: 1 if no node may present a frame until all have drawn it.
    swap_barrier: u32,
    /// For a leader: how long its standby waits for the others (0: 5 s).
    takeover_timeout_ms: u32,
}

// SAFETY: it starts with its size, and holds only numbers and raw pointers.
unsafe impl Options for LockstepOptions {}

pub(super) fn timeout(millis: u32) -> Option<Duration> {
    (millis != 0).then(|| Duration::from_millis(millis.into()))
}

/// An empty text counts as none, since an engine's inspector has no null.
pub(super) unsafe fn given<'a>(pointer: *const c_char, name: &str) -> Outcome<Option<&'a str>> {
    Ok(optional_text(pointer, name)?.filter(|text| !text.is_empty()))
}

/// Applies `with` if there is a value.
fn set<C, T>(config: C, value: Option<T>, with: impl FnMut(C, T) -> C) -> C {
    value.into_iter().fold(config, with)
}

impl LockstepOptions {
    pub(super) unsafe fn leader_config(&self) -> Outcome<LeaderConfig> {
        let config = if !self.layout.is_null() {
            LAYOUTS.get(self.layout)?.0.leader_config()
        } else if self.follower_names.is_null() {
            LeaderConfig::any(self.follower_count)
        } else {
            LeaderConfig::named(texts(self.follower_names, self.follower_count, "follower_names")?)
        };
        let policies = [
            (LockstepLossPolicy::StopAll, LossPolicy::StopAll),
            (LockstepLossPolicy::Drop, LossPolicy::Drop),
            (LockstepLossPolicy::DropAndRejoin, LossPolicy::DropAndRejoin),
        ];
        let policy = choose("LockstepLossPolicy", self.loss_policy, |it| it as u32, policies)?;
        let mut limits = self.frame_limits();
        limits.join = set(limits.join, timeout(self.join_timeout_ms), |it, t| it.give_up_after(t));
        let config = config
            .with_limits(limits)
            .with_loss_policy(policy)
            .with_swap_barrier(self.swap_barrier != 0)
            .with_join_data(slice(self.join_data, self.join_data_size, "join_data")?);
        let config = set(config, given(self.build_id, "build_id")?, LeaderConfig::with_build_id);
        let config = set(config, given(self.secret, "secret")?, LeaderConfig::with_secret);
        let config = set(config, given(self.standby, "standby")?, LeaderConfig::with_standby);
        Ok(set(config, timeout(self.takeover_timeout_ms), LeaderConfig::with_takeover_timeout))
    }

    pub(super) unsafe fn follower_config(
        &self,
        leader: &str,
        name: &str,
    ) -> Outcome<FollowerConfig> {
        let (config, is_standby) = if self.layout.is_null() {
            (FollowerConfig::new(name), false)
        } else {
            let layout = &LAYOUTS.get(self.layout)?.0;
            (layout.node(name)?.follower_config(), layout.standby() == Some(name))
        };
        let standby = match given(self.standby_address, "standby_address")? {
            Some(address) => address.to_socket_addrs()?.next(),
            None => is_standby.then(|| SocketAddr::new(listening_ip(leader), 0)),
        };
        let config = config.with_limits(self.frame_limits());
        let config = set(config, standby, FollowerConfig::with_standby_address);
        let config = set(config, given(self.build_id, "build_id")?, FollowerConfig::with_build_id);
        let config = set(config, given(self.secret, "secret")?, FollowerConfig::with_secret);
        Ok(set(config, timeout(self.join_timeout_ms), FollowerConfig::with_connect_timeout))
    }

    pub(super) unsafe fn recorder(&self) -> Outcome<Option<Recorder>> {
        let create = |path| {
            Recorder::create(path)
                .map_err(|error| Failure::system(format!("cannot record to {path}: {error}")))
        };
        given(self.record_path, "record_path")?.map(create).transpose()
    }

    fn frame_limits(&self) -> Limits {
        let mut limits = Limits::default();
        for (limit, millis) in [
            (&mut limits.first_frame, self.first_frame_timeout_ms),
            (&mut limits.frame, self.frame_timeout_ms),
        ] {
            *limit = set(*limit, timeout(millis), |limit, span| limit.give_up_after(span));
        }
        limits
    }
}
