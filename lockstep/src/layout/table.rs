//! Reading TOML values, with every error tied to a line and a key.

use std::fmt::Display;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::LayoutError;
use crate::MAX_FOLLOWERS;

pub(super) type Parsed<T> = Result<T, LayoutError>;

pub(super) fn parse_document(text: &str) -> Parsed<Spanned<DeTable<'_>>> {
    DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = line_at(text, at).unwrap_or_default();
        let problem = if text.trim_start_matches('\u{feff}').trim_start().starts_with('{') {
            "this is JSON, not a layout; `pulse cave import` converts SGCT and nDisplay files"
        } else if line.contains('\u{a0}') {
            "this line has a no-break space; use a plain one"
        } else if line.contains(['“', '”', '„', '‘', '’']) {
            "this line has curly quotes; use straight ones (\")"
        } else {
            error.message()
        };
        invalid(text.as_bytes(), at, key_on_line(text, at), problem)
    })
}

fn line_at(text: &str, at: usize) -> Option<&str> {
    let start = text.get(..at)?.rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next()
}

pub(super) struct Table<'a> {
    text: &'a str,
    entries: &'a DeTable<'a>,
    span: Range<usize>,
}

impl<'a> Table<'a> {
    pub(super) fn root(text: &'a str, entries: &'a DeTable<'a>) -> Self {
        Self { text, entries, span: 0..0 }
    }

    /// The value of `key`, as `read` takes it, if it is there.
    pub(super) fn optional<T>(
        &self,
        key: &'a str,
        read: impl FnOnce(&Entry<'a>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub(super) fn error(&self, key: &str, problem: impl Display) -> LayoutError {
        invalid(self.text.as_bytes(), self.span.start, Some(key), problem)
    }

    pub(super) fn get(&self, key: &'a str) -> Option<Entry<'a>> {
        self.entries.get(key).map(|value| Entry { text: self.text, key, value })
    }

    pub(super) fn required(&self, key: &'a str) -> Parsed<Entry<'a>> {
        self.get(key).ok_or_else(|| match key {
            "version" => self.error(key, "missing; start with `version = 2`"),
            _ => self.error(key, "missing"),
        })
    }

    pub(super) fn allow_only(&self, keys: &[&str]) -> Parsed<()> {
        let Some(key) = self.entries.keys().find(|key| !keys.contains(&key.get_ref().as_ref()))
        else {
            return Ok(());
        };
        let problem = format!("unknown key; the keys here are {}", keys.join(", "));
        Err(invalid(self.text.as_bytes(), key.span().start, Some(key.get_ref()), problem))
    }
}

pub(super) struct Entry<'a> {
    text: &'a str,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub(super) fn error(&self, problem: impl Display) -> LayoutError {
        invalid(self.text.as_bytes(), self.value.span().start, Some(self.key), problem)
    }

    pub(super) fn string(&self) -> Parsed<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.error("must be text in quotes"))
    }

    pub(super) fn boolean(&self) -> Parsed<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.error("must be true or false"))
    }

    pub(super) fn number(&self) -> Parsed<f32> {
        number(self.value).ok_or_else(|| self.error("must be a finite number, without quotes"))
    }

    /// One of `choices`, in any letter case.
    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Parsed<T> {
        let wanted = self.string()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
            self.error(format_args!("must be one of {}", names.join(", ")))
        })
    }

    pub(super) fn point(&self) -> Parsed<[f32; 3]> {
        self.array(number, "three finite numbers, such as [-1.5, 0, 2]")
    }

    pub(super) fn fractions(&self) -> Parsed<[f32; 4]> {
        self.array(number, "four fractions of the window, such as [0, 0, 0.5, 1]")
    }

    pub(super) fn pixels<T: TryFrom<i64>>(&self) -> Parsed<[T; 2]> {
        self.array(whole, "two whole numbers of pixels, such as [1920, 1080]")
    }

    pub(super) fn whole<T: TryFrom<i64>>(&self, expected: &str) -> Parsed<T> {
        whole(self.value).ok_or_else(|| self.error(format_args!("must be {expected}")))
    }

    fn array<T, const N: usize>(
        &self,
        item: fn(&Spanned<DeValue<'_>>) -> Option<T>,
        expected: &str,
    ) -> Parsed<[T; N]> {
        let items = self.value.get_ref().as_array();
        items
            .and_then(|items| items.iter().map(item).collect::<Option<Vec<T>>>()?.try_into().ok())
            .ok_or_else(|| self.error(format_args!("must be {expected}")))
    }

    pub(super) fn table(&self) -> Parsed<Table<'a>> {
        let entries = self.value.get_ref().as_table();
        entries
            .map(|entries| Table { text: self.text, entries, span: self.value.span() })
            .ok_or_else(|| self.error(format_args!("must be one table, headed [{}]", self.key)))
    }

    pub(super) fn tables(&self) -> Parsed<Vec<Table<'a>>> {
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

fn whole<T: TryFrom<i64>>(value: &Spanned<DeValue<'_>>) -> Option<T> {
    let DeValue::Integer(it) = value.get_ref() else { return None };
    i64::from_str_radix(it.as_str(), it.radix()).ok()?.try_into().ok()
}

/// For syntax errors, which come before there is a document to look the key up in.
fn key_on_line(text: &str, at: usize) -> Option<&str> {
    let key = line_at(text, at)?.split_once('=')?.0.trim();
    let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (!key.is_empty() && key.chars().all(is_bare)).then_some(key)
}

pub(super) fn invalid(
    text: &[u8],
    at: usize,
    key: Option<&str>,
    problem: impl Display,
) -> LayoutError {
    let line = 1 + text.iter().take(at).filter(|&&byte| byte == b'\n').count();
    LayoutError::Invalid { line, key: key.map(str::to_owned), problem: problem.to_string() }
}
