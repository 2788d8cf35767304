//! Reading JSON so that an error names its place, and no key is passed over unnoticed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;

use super::{Converted, ImportError};

/// Remembers which values were looked at, by their addresses.
#[derive(Default)]
pub(super) struct Reader {
    seen: RefCell<BTreeSet<*const Value>>,
    /// Values whose contents count as seen.
    settled: RefCell<BTreeSet<*const Value>>,
}

impl Reader {
    pub(super) fn root<'a>(&'a self, value: &'a Value) -> Json<'a> {
        Json { reader: self, value, path: String::new() }
    }

    /// The keys that say something and were never looked at, each once.
    pub(super) fn unread_keys(&self, root: &Value) -> Vec<String> {
        let (mut keys, mut open) = (BTreeSet::new(), vec![root]);
        while let Some(value) = open.pop() {
            match value {
                _ if self.settled.borrow().contains(&std::ptr::from_ref(value)) => {}
                Value::Array(items) => open.extend(items),
                Value::Object(entries) => {
                    for (key, value) in entries {
                        if self.seen.borrow().contains(&std::ptr::from_ref(value)) {
                            open.push(value);
                        } else if !is_blank(value) {
                            keys.insert(shorten(key));
                        }
                    }
                }
                _ => {}
            }
        }
        keys.into_iter().collect()
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// As much of a name from the file as a message needs.
pub(super) fn shorten(name: &str) -> String {
    name.chars().take(80).collect()
}

#[derive(Clone)]
pub(super) struct Json<'a> {
    reader: &'a Reader,
    value: &'a Value,
    pub(super) path: String,
}

impl<'a> Json<'a> {
    pub(super) fn error(&self, problem: impl Display) -> ImportError {
        let place = if self.path.is_empty() { "the file" } else { &self.path };
        ImportError(format!("{place}: {problem}"))
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        self.reader.seen.borrow_mut().insert(value);
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { reader: self.reader, value, path: format!("{}{dot}{}", self.path, shorten(key)) }
    }

    /// The value of `key` in any letter case. A null is a value, and never stands for a default.
    pub(super) fn get(&self, key: &str) -> Option<Self> {
        let entries = self.value.as_object()?;
        let in_any_case = || entries.iter().find(|(known, _)| known.eq_ignore_ascii_case(key));
        let (key, value) = entries.get_key_value(key).or_else(in_any_case)?;
        Some(self.child(key, value))
    }

    pub(super) fn required(&self, key: &str) -> Converted<Self> {
        self.get(key).ok_or_else(|| self.error(format_args!("`{key}` is missing")))
    }

    /// The value of `key`, as `read` takes it, if it is there.
    pub(super) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Converted<T>,
    ) -> Converted<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Keeps the keys inside this value from being listed as unread: a warning covers them.
    pub(super) fn settle(&self) {
        self.reader.settled.borrow_mut().insert(self.value);
    }

    /// The items of the list at `key`; none if it is missing.
    pub(super) fn items(&self, key: &str) -> Converted<Vec<Self>> {
        let Some(list) = self.get(key) else { return Ok(Vec::new()) };
        let items = list.value.as_array().ok_or_else(|| list.error("must be a list"))?;
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", list.path), ..list };
        Ok(items.iter().enumerate().map(item).collect())
    }

    /// The names and values of the object at `key`; none if it is missing.
    pub(super) fn entries(&self, key: &str) -> Converted<Vec<(&'a str, Self)>> {
        let Some(map) = self.get(key) else { return Ok(Vec::new()) };
        let entries = map.value.as_object().ok_or_else(|| map.error("must be an object"))?;
        Ok(entries.iter().map(|(name, value)| (name.as_str(), map.child(name, value))).collect())
    }

    pub(super) fn is_null(&self) -> bool {
        self.value.is_null()
    }

    pub(super) fn text(&self) -> Converted<&'a str> {
        self.value.as_str().ok_or_else(|| self.error("must be text in quotes"))
    }

    pub(super) fn flag(&self, key: &str) -> Converted<bool> {
        let read = |it: &Self| it.value.as_bool().ok_or_else(|| it.error("must be true or false"));
        Ok(self.optional(key, read)? == Some(true))
    }

    /// The limit is far beyond any rig, and keeps all arithmetic on the number finite.
    pub(super) fn number(&self) -> Converted<f64> {
        let number = self.value.as_f64().filter(|number| number.abs() < 1e9);
        number.ok_or_else(|| self.error("must be a number under a billion, without quotes"))
    }

    /// The numbers at these keys, with `default` for a missing one.
    pub(super) fn numbers<const N: usize>(
        &self,
        keys: [&str; N],
        default: Option<f64>,
    ) -> Converted<[f64; N]> {
        if !self.value.is_object() {
            return Err(self.error(format_args!("must be an object with {}", keys.join(", "))));
        }
        let mut numbers = [0.0; N];
        for (number, key) in numbers.iter_mut().zip(keys) {
            *number = match default {
                Some(default) if self.get(key).is_none() => default,
                _ => self.required(key)?.number()?,
            };
        }
        Ok(numbers)
    }
}
