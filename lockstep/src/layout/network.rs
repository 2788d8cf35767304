//! Where a rig's nodes call and listen.

use std::net::IpAddr;

use super::Layout;

impl Layout {
    /// The leader as `HOST:PORT`, on this machine unless the layout names another.
    pub fn leader_address(&self, port: u16) -> String {
        match self.leader_host().filter(|&host| host != "localhost").unwrap_or("127.0.0.1") {
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]:{port}"),
            host => format!("{host}:{port}"),
        }
    }
}

/// Where to listen in a cluster whose leader is at `leader`: on loopback if it says so, and
/// otherwise everywhere. A name is not resolved, since a machine's own often gives loopback.
pub fn listening_ip(leader: &str) -> IpAddr {
    let host = leader.rsplit_once(':').map_or(leader, |(host, _)| host).trim_matches(['[', ']']);
    match host.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => ip,
        Ok(IpAddr::V6(_)) => [0u16; 8].into(),
        _ if host.eq_ignore_ascii_case("localhost") => [127, 0, 0, 1].into(),
        _ => [0u8; 4].into(),
    }
}
