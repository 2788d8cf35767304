//! What a layout file's keys mean.

use std::borrow::Cow;
use std::net::IpAddr;
use std::num::NonZeroU16;

use pulse_core::lockstep::check_name;
use pulse_core::text::Escaped;

use super::table::{Entry, Parsed, Table, invalid, parse_document};
use super::{Eye, Layout, Node, TrackerPlacement, Viewport, Window};
use crate::bundle::Pose;
use crate::projection::Wall;

const DEFAULT_EYE_DISTANCE: f32 = 0.064;
const DEFAULT_HEAD: [f32; 3] = [0.0, 1.7, 0.0];
const DEFAULT_PORT: u16 = 7400;

const EYES: [(&str, &[Eye]); 4] = [
    ("left", &[Eye::Left]),
    ("right", &[Eye::Right]),
    ("mono", &[Eye::Mono]),
    ("both", &[Eye::Left, Eye::Right]),
];

/// UTF-8, or UTF-16 after a byte order mark.
pub(super) fn as_text(bytes: &[u8]) -> Parsed<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            Err(invalid(text.as_bytes(), at, None, "this is not UTF-8; save the file as UTF-8"))
        }
    }
}

/// What the tables of nodes refer to.
struct Room {
    is_version_1: bool,
    eye_distance: f32,
    head: [f32; 3],
    walls: Vec<(String, Wall)>,
}

pub(super) fn parse(text: &str) -> Parsed<Layout> {
    let document = parse_document(text)?;
    let root = Table::root(text, document.get_ref());

    // The version comes first, since a later format may have keys that this one does not.
    let version = root.required("version")?;
    let is_version_1 = version.number()? == 1.0;
    if !is_version_1 && version.number()? != 2.0 {
        return Err(version.error("this release reads only versions 1 and 2"));
    }
    let mut room = Room {
        is_version_1,
        eye_distance: DEFAULT_EYE_DISTANCE,
        head: DEFAULT_HEAD,
        walls: Vec::new(),
    };
    room.allow(
        &root,
        &["version", "eye_distance", "head", "wall", "node"],
        &["leader", "tracker"],
    )?;
    if let Some(entry) = root.get("eye_distance") {
        room.eye_distance = Some(entry.number()?)
            .filter(|metres| (0.0..=1.0).contains(metres))
            .ok_or_else(|| entry.error("must be between 0 and 1, in metres: 64 mm is 0.064"))?;
    }
    room.head = root.optional("head", Entry::point)?.unwrap_or(DEFAULT_HEAD);
    for table in root.required("wall")?.tables()? {
        room.walls.push(parse_wall(&table, &room.walls)?);
    }

    let mut layout = Layout {
        text: text.to_owned(),
        head: room.head,
        walls: room.walls.clone(),
        nodes: Vec::new(),
        leader_host: None,
        port: DEFAULT_PORT,
        leader_windows: Vec::new(),
        standby: None,
        tracker: root.optional("tracker", parse_tracker)?.unwrap_or_default(),
        hash: 0,
    };
    for table in root.optional("node", Entry::tables)?.unwrap_or_default() {
        layout.nodes.push(room.parse_node(&table, &layout.nodes)?);
    }
    if let Some(table) = root.optional("leader", Entry::table)? {
        room.parse_leader(&table, &mut layout)?;
    }
    if layout.nodes.is_empty() && layout.leader_windows.is_empty() {
        return Err(root.error("node", "missing"));
    }
    Ok(layout.with_hash())
}

fn parse_wall(table: &Table<'_>, known: &[(String, Wall)]) -> Parsed<(String, Wall)> {
    table.allow_only(&["name", "lower_left", "lower_right", "upper_left"])?;
    let entry = table.required("name")?;
    let name = entry.string()?;
    if name.is_empty() || Escaped(name).to_string() != name {
        return Err(entry.error("a wall's name must be printable text"));
    }
    if known.iter().any(|(known, _)| known == name) {
        return Err(entry.error(format_args!("two walls are named \"{name}\"")));
    }
    let corner = |key| table.required(key)?.point();
    let wall = Wall::new(corner("lower_left")?, corner("lower_right")?, corner("upper_left")?)
        .map_err(|error| {
            table.error("wall", format_args!("\"{name}\" is no rectangle: {error}"))
        })?;
    Ok((name.to_owned(), wall))
}

impl Room {
    fn allow(&self, table: &Table<'_>, keys: &[&str], since_version_2: &[&str]) -> Parsed<()> {
        if !self.is_version_1 {
            return table.allow_only(&[keys, since_version_2].concat());
        }
        match since_version_2.iter().find_map(|key| table.get(key)) {
            Some(entry) => Err(entry.error("this key needs `version = 2`")),
            None => table.allow_only(keys),
        }
    }

    fn parse_node(&self, table: &Table<'_>, known: &[Node]) -> Parsed<Node> {
        self.allow(table, &["name", "wall", "eye", "essential"], &["host", "window"])?;
        let entry = table.required("name")?;
        let name = entry.string()?;
        check_name(name).map_err(|error| entry.error(error))?;
        if known.iter().any(|node| node.name == name) {
            return Err(entry.error(format_args!("two nodes are named \"{name}\"")));
        }
        let windows = self.parse_windows(table)?;
        if windows.is_empty() {
            return Err(table.error("wall", "missing"));
        }
        Ok(Node {
            name: name.to_owned(),
            host: table.optional("host", parse_host)?,
            windows,
            essential: table.optional("essential", Entry::boolean)?.unwrap_or(false),
            layout_hash: 0,
        })
    }

    fn parse_leader(&self, table: &Table<'_>, layout: &mut Layout) -> Parsed<()> {
        table.allow_only(&["host", "port", "standby", "wall", "eye", "window"])?;
        layout.leader_host = table.optional("host", parse_host)?;
        if let Some(entry) = table.get("port") {
            let expected = "a port from 1 to 65535";
            layout.port = NonZeroU16::new(entry.whole(expected)?)
                .ok_or_else(|| entry.error(format_args!("must be {expected}")))?
                .get();
        }
        if let Some(entry) = table.get("standby") {
            let node = layout.node(entry.string()?).map_err(|error| entry.error(error))?;
            layout.standby = Some(node.name.clone());
        }
        layout.leader_windows = self.parse_windows(table)?;
        Ok(())
    }

    /// The `window` tables of a node, or the one window that its `wall` and `eye` stand for.
    fn parse_windows(&self, table: &Table<'_>) -> Parsed<Vec<Window>> {
        match (table.get("window"), table.get("wall").or(table.get("eye"))) {
            (None, None) => Ok(Vec::new()),
            (None, Some(_)) => {
                Ok(vec![Window { viewports: self.parse_viewport(table)?, ..Window::default() }])
            }
            (Some(windows), None) => {
                windows.tables()?.iter().map(|it| self.parse_window(it)).collect()
            }
            (Some(_), Some(entry)) => Err(entry.error("with windows, put this in their viewports")),
        }
    }

    fn parse_window(&self, table: &Table<'_>) -> Parsed<Window> {
        table.allow_only(&["position", "size", "monitor", "fullscreen", "viewport"])?;
        let mut viewports = Vec::new();
        for viewport in table.required("viewport")?.tables()? {
            viewport.allow_only(&["wall", "eye", "area"])?;
            viewports.extend(self.parse_viewport(&viewport)?);
        }
        let size = table.optional("size", |entry| {
            let size: [u32; 2] = entry.pixels()?;
            if size.contains(&0) { Err(entry.error("must not be zero")) } else { Ok(size) }
        })?;
        Ok(Window {
            position: table.optional("position", Entry::pixels)?,
            size,
            monitor: table.optional("monitor", |entry| entry.whole("a whole number from 0"))?,
            fullscreen: table.optional("fullscreen", Entry::boolean)?.unwrap_or(false),
            viewports,
        })
    }

    /// One viewport for each eye.
    fn parse_viewport(&self, table: &Table<'_>) -> Parsed<Vec<Viewport>> {
        let entry = table.required("wall")?;
        let wanted = entry.string()?;
        let (name, wall) = self.walls.iter().find(|(name, _)| name == wanted).ok_or_else(|| {
            let names: Vec<_> = self.walls.iter().map(|(name, _)| name.as_str()).collect();
            entry.error(format_args!(
                "no wall is named \"{wanted}\"; there are {}",
                names.join(", ")
            ))
        })?;
        let eyes = table.optional("eye", |entry| match entry.choice(&EYES)? {
            [_, _] if self.is_version_1 => Err(entry.error("\"both\" needs `version = 2`")),
            eyes => Ok(eyes),
        })?;
        let area = table.optional("area", parse_area)?.unwrap_or(Viewport::WHOLE);
        let viewport_for = |&eye: &Eye| {
            let side = match eye {
                Eye::Mono => 0.0,
                Eye::Left => -0.5,
                Eye::Right => 0.5,
            };
            let eye_offset = side * self.eye_distance;
            let viewport = Viewport { wall_name: name.clone(), wall: *wall, eye, eye_offset, area };
            match wall.project(viewport.eye_position(&Pose::at(self.head)), 0.1, 1.0) {
                Ok(_) => Ok(viewport),
                Err(error) => Err(entry
                    .error(format_args!("\"{name}\", with the head at {:?}: {error}", self.head))),
            }
        };
        eyes.unwrap_or(&[Eye::Mono]).iter().map(viewport_for).collect()
    }
}

fn parse_area(entry: &Entry<'_>) -> Parsed<[f32; 4]> {
    let area @ [left, top, width, height] = entry.fractions()?;
    // Thirds that were rounded up may add up to a little over one.
    let fits = |start: f32, length: f32| start >= 0.0 && length > 0.0 && start + length <= 1.001;
    if fits(left, width) && fits(top, height) {
        Ok(area)
    } else {
        Err(entry.error("must be left, top, width and height within the window, which is 1 by 1"))
    }
}

fn parse_host(entry: &Entry<'_>) -> Parsed<String> {
    let host = entry.string()?;
    if is_host(host) {
        Ok(host.to_ascii_lowercase())
    } else {
        Err(entry.error("must be a host name or an IP address, with no user and no port"))
    }
}

/// A host never starts with `-`, so it cannot pass for an option on a command line.
pub(crate) fn is_host(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    let is_name = (1..=253).contains(&text.len()) && text.chars().all(is_plain);
    is_name && !text.starts_with('-') || text.parse::<IpAddr>().is_ok()
}

fn parse_tracker(entry: &Entry<'_>) -> Parsed<TrackerPlacement> {
    let table = entry.table()?;
    table.allow_only(&["url", "up", "position", "yaw", "pitch", "roll", "head_offset"])?;
    let angle = |key| table.optional(key, Entry::number).map(Option::unwrap_or_default);
    let point = |key| table.optional(key, Entry::point).map(Option::unwrap_or_default);
    Ok(TrackerPlacement {
        url: table.optional("url", Entry::string)?.map(str::to_owned),
        position: point("position")?,
        angles: [angle("yaw")?, angle("pitch")?, angle("roll")?],
        z_is_up: table.optional("up", |up| up.choice(&[("y", false), ("z", true)]))? == Some(true),
        head_offset: point("head_offset")?,
    })
}
