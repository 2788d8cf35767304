//! Reading a scene script. All of it is checked before any of it is played.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use pulse_core::scene::Scope;
use pulse_core::settings::parse_parcel;
use pulse_core::text::{self, Escaped};
use pulse_core::{Address, Emote, Parcel};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 16 << 20;
const ACTIONS: [&str; 6] = ["host", "player", "gone", "start", "stop", "room"];

#[derive(Debug)]
pub(super) struct Step {
    pub(super) line: usize,
    pub(super) action: Action,
    /// The scenes do not tick after this step, so the next shares its batch.
    pub(super) hold: bool,
}

#[derive(Debug)]
pub(super) enum Action {
    Host(Address, Update),
    Player(Address, Update),
    Gone(Address),
    Start(String, Scope),
    Stop(String),
    Room(String, bool),
}

/// What a line says of a person; the rest stays as it was.
#[derive(Debug)]
pub(super) struct Update {
    pub(super) name: Option<String>,
    pub(super) guest: Option<bool>,
    pub(super) wearables: Option<Vec<String>>,
    pub(super) at: Option<[f32; 3]>,
    pub(super) yaw: Option<f32>,
    pub(super) emote: Option<String>,
}

impl Step {
    pub(super) fn starts(&self, scene: &str) -> bool {
        matches!(&self.action, Action::Start(id, _) if id == scene)
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Step>, String> {
    if path == Path::new("-") {
        read_from(io::stdin())
    } else {
        read_from(File::open(path).map_err(|error| error.to_string())?)
    }
}

pub(super) fn read_from(source: impl Read) -> Result<Vec<Step>, String> {
    let script = text::read(source, MAX_BYTES).map_err(|error| error.to_string())?;

    let (mut steps, mut cast) = (Vec::new(), Cast::default());
    for (line, text) in (1..).zip(script.lines().map(str::trim_end)) {
        let at_line = |cause: String| format!("line {line}: {}", Escaped(&cause));
        let is_comment = ["#", "//"].iter().any(|mark| text.trim_start().starts_with(mark));
        if !text.is_empty() && !is_comment {
            let step = parse(line, text).map_err(at_line)?;
            cast.check(&step.action).map_err(at_line)?;
            steps.push(step);
        }
    }
    if steps.is_empty() {
        return Err("the script has no steps; see pulse scene --help".into());
    }
    Ok(steps)
}

fn parse(line: usize, text: &str) -> Result<Step, String> {
    let mut keys = match serde_json::from_str(text) {
        Ok(Value::Object(map)) => Keys { map, known: Vec::new() },
        Ok(_) => return Err("expected one JSON object on each line".into()),
        Err(error) => {
            let cause = error.to_string().replace(" at line 1 column", " at column");
            return Err(format!("{cause}; expected one JSON object on each line"));
        }
    };
    let mut named = ACTIONS.into_iter().filter(|action| keys.map.contains_key(*action));
    let (Some(action), None) = (named.next(), named.next()) else {
        return Err(format!("expected exactly one of the keys {}", ACTIONS.join(", ")));
    };
    let action = match action {
        "host" => Action::Host(keys.require(action)?, keys.update()?),
        "player" => Action::Player(keys.require(action)?, keys.update()?),
        "gone" => Action::Gone(keys.require(action)?),
        "start" => Action::Start(keys.require(action)?, keys.scope()?),
        "stop" => Action::Stop(keys.require(action)?),
        _ => Action::Room(keys.require(action)?, keys.require("connected")?),
    };
    let hold = keys.take("hold")?.unwrap_or(false);
    match keys.map.keys().next() {
        Some(key) => {
            Err(format!("unknown key \"{key}\"; this step takes {}", keys.known.join(", ")))
        }
        None => Ok(Step { line, action, hold }),
    }
}

/// The keys of a line that are still unread, and those that were asked for.
struct Keys {
    map: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Keys {
    fn take<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, String> {
        self.known.push(key);
        let value = self.map.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| format!("\"{key}\": {error}"))
    }

    fn require<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T, String> {
        self.take(key)?.ok_or_else(|| format!("\"{key}\" needs a value"))
    }

    fn update(&mut self) -> Result<Update, String> {
        let at = self.take::<Vec<f32>>("at")?.map(|at| {
            let at = <[f32; 3]>::try_from(at).ok().filter(|at| at.iter().all(|n| n.is_finite()));
            at.ok_or("\"at\": expected [x, y, z] in metres")
        });
        let update = Update {
            at: at.transpose()?,
            yaw: self.take("yaw")?,
            name: self.take("name")?,
            guest: self.take("guest")?,
            wearables: self.take("wearables")?,
            emote: self.take("emote")?,
        };
        if update.emote.as_ref().is_some_and(|id| id.len() > Emote::MAX_ID_BYTES) {
            return Err(format!("\"emote\": at most {} bytes", Emote::MAX_ID_BYTES));
        }
        Ok(update)
    }

    fn scope(&mut self) -> Result<Scope, String> {
        if self.take("global")? == Some(true) {
            return Ok(Scope::global());
        }
        let base = parcel(self.require("base")?)?;
        let parcels = match self.take::<Vec<Value>>("parcels")? {
            Some(parcels) => parcels.into_iter().map(parcel).collect::<Result<_, _>>()?,
            None => vec![base],
        };
        Ok(Scope::parcels(base, parcels))
    }
}

/// `[x, z]`, or `"x,z"` as in a `scene.json`.
fn parcel(value: Value) -> Result<Parcel, String> {
    let axis = |number: &Value| {
        number.as_f64().filter(|&n| n == f64::from(n as i32)).map(|whole| whole as i32)
    };
    let parcel = match (&value, value.as_array().map(Vec::as_slice)) {
        (Value::String(text), _) => parse_parcel(text).ok(),
        (_, Some([x, z])) => axis(x).zip(axis(z)).map(|(x, z)| Parcel::new(x, z)),
        _ => None,
    };
    parcel.ok_or_else(|| format!("{value} is not a parcel; expected whole numbers [x, z]"))
}

/// Whom and what the lines so far have introduced, to catch a mistyped name.
#[derive(Default)]
struct Cast {
    host: Option<Address>,
    scenes: BTreeSet<String>,
}

impl Cast {
    fn check(&mut self, action: &Action) -> Result<(), String> {
        match action {
            Action::Host(address, _) => self.host = Some(*address),
            Action::Player(address, _) | Action::Gone(address) if self.host == Some(*address) => {
                return Err(format!("{address} is the host; use the key \"host\""));
            }
            Action::Stop(id) | Action::Room(id, _) if !self.scenes.contains(id) => {
                return Err(format!("no scene \"{id}\" is running"));
            }
            Action::Start(id, _) => drop(self.scenes.insert(id.clone())),
            Action::Stop(id) => drop(self.scenes.remove(id)),
            Action::Player(..) | Action::Gone(_) | Action::Room(..) => {}
        }
        Ok(())
    }
}
