//! Reading a layout's TOML, with every error tied to a line and a key.

use std::fmt::Display;
use std::ops::Range;

use pulse_core::lockstep::check_name;
use pulse_core::text::Escaped;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Eye, Layout, LayoutError, Node};
use crate::MAX_FOLLOWERS;
use crate::bundle::Pose;
use crate::projection::Wall;

const VERSION: f32 = 1.0;
const DEFAULT_EYE_DISTANCE: f32 = 0.064;
const DEFAULT_HEAD: [f32; 3] = [0.0, 1.7, 0.0];

type Parsed<T> = Result<T, LayoutError>;

pub(super) fn as_text(bytes: &[u8]) -> Parsed<&str> {
    str::from_utf8(bytes).map_err(|error| {
        invalid(bytes, error.valid_up_to(), None, "this is not UTF-8; save the file as UTF-8")
    })
}

pub(super) fn parse(text: &str) -> Parsed<Layout> {
    let document = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        invalid(text.as_bytes(), at, key_on_line(text, at), error.message())
    })?;
    let root = Table { text, entries: document.get_ref(), span: 0..0 };

    // The version comes first, since a later format may have keys that this one does not.
    let version = root.required("version")?;
    if version.number()? != VERSION {
        return Err(version.error(format_args!("this release reads only version {VERSION}")));
    }
    root.allow_only(&["version", "eye_distance", "head", "wall", "node"])?;

    let eye_distance = root.get("eye_distance").map_or(Ok(DEFAULT_EYE_DISTANCE), |it| {
        Some(it.number()?)
            .filter(|metres| (0.0..=1.0).contains(metres))
            .ok_or_else(|| it.error("must be between 0 and 1, in metres: 64 mm is 0.064"))
    })?;
    let head = root.get("head").map_or(Ok(DEFAULT_HEAD), |head| head.point())?;

    let mut walls = Vec::new();
    for table in root.required("wall")?.tables()? {
        walls.push(parse_wall(&table, &walls)?);
    }
    let mut nodes = Vec::new();
    for table in root.required("node")?.tables()? {
        let node = parse_node(&table, &nodes, &walls, eye_distance)?;
        if let Err(error) = node.wall.project(node.eye_position(&Pose::at(head)), 0.1, 1.0) {
            let problem = format!("\"{}\", with the head at {head:?}: {error}", node.wall_name);
            return Err(table.required("wall")?.error(problem));
        }
        nodes.push(node);
    }
    Ok(Layout::new(text, head, walls, nodes))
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

fn parse_node(
    table: &Table<'_>,
    known: &[Node],
    walls: &[(String, Wall)],
    eye_distance: f32,
) -> Parsed<Node> {
    table.allow_only(&["name", "wall", "eye", "essential"])?;
    let entry = table.required("name")?;
    let name = entry.string()?;
    check_name(name).map_err(|error| entry.error(error))?;
    if known.iter().any(|node| node.name == name) {
        return Err(entry.error(format_args!("two nodes are named \"{name}\"")));
    }

    let entry = table.required("wall")?;
    let wanted = entry.string()?;
    let (wall_name, wall) = walls.iter().find(|(name, _)| name == wanted).ok_or_else(|| {
        let names: Vec<_> = walls.iter().map(|(name, _)| name.as_str()).collect();
        entry.error(format_args!("no wall is named \"{wanted}\"; there are {}", names.join(", ")))
    })?;

    let (eye, side) = table.get("eye").map_or(Ok((Eye::Mono, 0.0)), |entry| {
        let wanted = entry.string()?;
        [(Eye::Mono, 0.0), (Eye::Left, -0.5), (Eye::Right, 0.5)]
            .into_iter()
            .find(|(eye, _)| eye.name() == wanted)
            .ok_or_else(|| entry.error("must be \"left\", \"right\" or \"mono\""))
    })?;
    Ok(Node {
        name: name.to_owned(),
        wall_name: wall_name.clone(),
        wall: *wall,
        eye,
        eye_offset: side * eye_distance,
        essential: table.get("essential").map_or(Ok(false), |entry| entry.boolean())?,
        layout_hash: 0,
    })
}

struct Table<'a> {
    text: &'a str,
    entries: &'a DeTable<'a>,
    span: Range<usize>,
}

impl<'a> Table<'a> {
    fn error(&self, key: &str, problem: impl Display) -> LayoutError {
        invalid(self.text.as_bytes(), self.span.start, Some(key), problem)
    }

    fn get(&self, key: &'a str) -> Option<Entry<'a>> {
        self.entries.get(key).map(|value| Entry { text: self.text, key, value })
    }

    fn required(&self, key: &'a str) -> Parsed<Entry<'a>> {
        self.get(key).ok_or_else(|| match key {
            "version" => self.error(key, format_args!("missing; start with `version = {VERSION}`")),
            _ => self.error(key, "missing"),
        })
    }

    fn allow_only(&self, keys: &[&str]) -> Parsed<()> {
        let Some(key) = self.entries.keys().find(|key| !keys.contains(&key.get_ref().as_ref()))
        else {
            return Ok(());
        };
        let problem = format!("unknown key; the keys here are {}", keys.join(", "));
        Err(invalid(self.text.as_bytes(), key.span().start, Some(key.get_ref()), problem))
    }
}

struct Entry<'a> {
    text: &'a str,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    fn error(&self, problem: impl Display) -> LayoutError {
        invalid(self.text.as_bytes(), self.value.span().start, Some(self.key), problem)
    }

    fn string(&self) -> Parsed<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.error("must be text in quotes"))
    }

    fn boolean(&self) -> Parsed<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.error("must be true or false"))
    }

    fn number(&self) -> Parsed<f32> {
        number(self.value).ok_or_else(|| self.error("must be a finite number, without quotes"))
    }

    fn point(&self) -> Parsed<[f32; 3]> {
        let point = match self.value.get_ref().as_array().map(|items| &items[..]) {
            Some([x, y, z]) => number(x).zip(number(y)).zip(number(z)),
            _ => None,
        };
        point
            .map(|((x, y), z)| [x, y, z])
            .ok_or_else(|| self.error("must be three finite numbers, such as [-1.5, 0, 2]"))
    }

    fn tables(&self) -> Parsed<Vec<Table<'a>>> {
        let as_table = |item: &'a Spanned<DeValue<'a>>| {
            Some(Table { text: self.text, entries: item.get_ref().as_table()?, span: item.span() })
        };
        let items = self.value.get_ref().as_array();
        items
            .filter(|items| (1..=MAX_FOLLOWERS).contains(&items.len()))
            .and_then(|items| items.iter().map(as_table).collect())
            .ok_or_else(|| {
                let key = self.key;
                self.error(format_args!(
                    "must be 1 to {MAX_FOLLOWERS} tables, each headed [[{key}]]"
                ))
            })
    }
}

fn number(value: &Spanned<DeValue<'_>>) -> Option<f32> {
    let number = match value.get_ref() {
        DeValue::Integer(it) => i64::from_str_radix(it.as_str(), it.radix()).ok()? as f32,
        DeValue::Float(it) => it.as_str().parse().ok()?,
        _ => return None,
    };
    // Adding zero turns -0.0 into 0.0, which must not hash differently.
    number.is_finite().then_some(number + 0.0)
}

/// For syntax errors, which come before there is a document to look the key up in.
fn key_on_line(text: &str, at: usize) -> Option<&str> {
    let start = text.get(..at)?.rfind('\n').map_or(0, |newline| newline + 1);
    let key = text[start..].lines().next()?.split_once('=')?.0.trim();
    let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (!key.is_empty() && key.chars().all(is_bare)).then_some(key)
}

fn invalid(text: &[u8], at: usize, key: Option<&str>, problem: impl Display) -> LayoutError {
    let line = 1 + text.iter().take(at).filter(|&&byte| byte == b'\n').count();
    LayoutError::Invalid { line, key: key.map(str::to_owned), problem: problem.to_string() }
}
