//! A ban list as people type it or a spreadsheet saves it.
//!
//! Whatever could be a wallet that its author meant to ban is either banned or an error.

use std::str::FromStr;

use pulse_core::{Address, ParseAddressError};

use super::BanList;

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];
const SEPARATORS: [char; 3] = [',', ';', '\t'];
/// Words by which a header names the column of wallets.
const COLUMN_WORDS: [&str; 3] = ["wallet", "address", "account"];
/// Further words by which a line above the list shows that it is a title.
const TITLE_WORDS: [&str; 7] = ["ban", "bans", "banned", "banlist", "blocked", "blocklist", "sep"];

/// A line of a ban list does not say clearly whom to ban.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ParseBanListError {
    line: usize,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    NotAWallet(#[from] ParseAddressError),
    #[error("it is unclear whether to ban the wallet in column {0}; keep one column of wallets")]
    OtherColumn(usize),
    #[error("a quote is not closed before the next wallet or the end")]
    OpenQuote,
}

impl FromStr for BanList {
    type Err = ParseBanListError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A lone CR ends a line too, or a comment before it would swallow the bans after it.
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let (mut wallets, mut columns) = (Vec::new(), Vec::new());
        // Text above the list is an error unless a header follows it.
        let mut unexplained = None;
        let mut lines = lines.zip(1..);
        while let Some((text, line)) = lines.next() {
            let cells = || cells(text.split_once('#').map_or(text, |(entry, _)| entry));
            let error = |cause| ParseBanListError { line, cause };
            if cells().all(str::is_empty) {
                continue;
            }
            if ends_inside_a_cell(text) {
                skip_rest_of_cell(lines.by_ref().map(|(text, _)| text)).map_err(error)?;
            }
            let has_wallet = cells().flat_map(str::split_whitespace).any(resembles_wallet);
            let is_header = !has_wallet && cells().any(names_wallets);
            if is_header && (wallets.is_empty() || cells().map(names_wallets).eq(columns.clone())) {
                (columns, unexplained) = (cells().map(names_wallets).collect(), None);
            } else if has_wallet || !wallets.is_empty() {
                unexplained.take().map_or(Ok(()), Err)?;
                read_row(cells(), &columns, &mut wallets).map_err(error)?;
            } else if !cells().any(is_title) && unexplained.is_none() {
                unexplained = read_row(cells(), &[], &mut wallets).map_err(error).err();
            }
        }
        unexplained.map_or_else(|| Ok(wallets.into_iter().collect()), Err)
    }
}

/// Whether the line's last cell is a quoted remark that goes on in the next line.
fn ends_inside_a_cell(line: &str) -> bool {
    // Doubled quotes are part of the text.
    line.replace("\"\"", "").rsplit_once('"').is_some_and(|(before, _)| {
        before.ends_with(SEPARATORS)
            && before.matches('"').count().is_multiple_of(2)
            && !before.contains('#')
    })
}

fn skip_rest_of_cell<'a>(lines: impl Iterator<Item = &'a str>) -> Result<(), Cause> {
    let has_wallet = |line: &str| line.split(|c: char| !c.is_alphanumeric()).any(resembles_wallet);
    let mut remarks = lines.take_while(|line| !has_wallet(line));
    remarks.any(|line| line.matches('"').count() % 2 == 1).then_some(()).ok_or(Cause::OpenQuote)
}

/// Adds the wallets of a row that is not empty. `columns` says which the header gives to wallets.
fn read_row<'a>(
    cells: impl Iterator<Item = &'a str>,
    columns: &[bool],
    wallets: &mut Vec<Address>,
) -> Result<(), Cause> {
    let (is_table, before) = (columns.len() > 1, wallets.len());
    let mut first_cell = None;
    for (column, cell) in cells.enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let is_for_wallets = !is_table || columns.get(column) == Some(&true);
        let is_taken = is_table && wallets.len() > before;
        if is_for_wallets {
            first_cell.get_or_insert(cell);
        }
        if !is_for_wallets || is_taken {
            if cell.parse::<Address>().is_ok() {
                return Err(Cause::OtherColumn(column + 1));
            }
        } else if cell.split_whitespace().next().is_some_and(resembles_wallet) {
            for word in cell.split_whitespace() {
                wallets.push(word.trim_matches(QUOTES).parse()?);
            }
        }
    }
    if wallets.len() == before {
        wallets.push(first_cell.unwrap_or_default().parse()?);
    }
    Ok(())
}

/// Splits at commas, semicolons and tabs outside double quotes, and strips quotes and spaces.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    // A quote that is never closed must not hide the cells after it.
    let (has_pairs, mut is_quoted) = (line.matches('"').count().is_multiple_of(2), false);
    let ends_cell = move |c| {
        is_quoted ^= has_pairs && c == '"';
        !is_quoted && SEPARATORS.contains(&c)
    };
    line.split(ends_cell).map(|cell| cell.trim().trim_matches(QUOTES).trim())
}

/// Whether a word is a wallet or a mistyped one.
fn resembles_wallet(word: &str) -> bool {
    word.starts_with("0x")
        || word.starts_with("0X")
        || word.len() >= 38 && word.bytes().filter(u8::is_ascii_hexdigit).count() >= 36
}

/// A name such as `wallet.eth` stays one word, so that it is not taken for a header.
fn words(cell: &str) -> impl Iterator<Item = String> {
    cell.split(|c: char| !c.is_alphanumeric() && c != '.').map(str::to_lowercase)
}

fn names_wallets(cell: &str) -> bool {
    words(cell).any(|word| !word.contains('.') && COLUMN_WORDS.iter().any(|w| word.contains(w)))
}

fn is_title(cell: &str) -> bool {
    words(cell).any(|word| TITLE_WORDS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "0x00000000000000000000000000000000000A0001";
    const B: &str = "0x00000000000000000000000000000000000b0002";

    /// `@a` and `@b` stand for the two wallets.
    fn parse(text: &str) -> Result<BanList, String> {
        let list = text.replace("@a", A).replace("@b", B).parse();
        list.map_err(|error: ParseBanListError| error.to_string())
    }

    #[test]
    fn lists_load_however_they_were_saved() {
        let both = BanList::from_iter([A, B].map(|wallet| wallet.parse().unwrap()));
        for text in [
            "\u{feff}# bans\n\n \t@a # spam\n@b\n@a",
            "@a,\n\"@b\"\n,,\n",
            "@a,spam\n@b;\"rude, twice\"\n@a\tspam",
            "'@a'\n“@b”",
            "@a, @b",
            "@a @b",
            "@a,5\" tall,@b",
            "wallet\n@a\n@b",
            "wallet\n@a\nwallet\n@b",
            "address,reason\n@a,spam\n@b,\"see 0x12, and @a\"",
            "sep=;\nExport of 1 May;;\n;;\nName;Wallet Address;Tx\nAnn;@a;0x1234\nBob;@b;",
            "Banned in May\n@a\n@b",
            "1,@a\n2,@b",
            "@a,\"said \"\"boo\"\"\n\nand left\",May\n@b # see,\"this",
        ] {
            for end in ["\n", "\r\n", "\r"] {
                assert_eq!(parse(&text.replace('\n', end)).as_ref(), Ok(&both), "{text}");
            }
        }
        assert_eq!(parse("address,reason\n"), Ok(BanList::default()));
    }

    #[test]
    fn a_wallet_that_a_remark_mentions_is_not_banned() {
        assert_eq!(parse("@a,reported by @b"), parse("@a"));
    }

    #[test]
    fn what_is_mistyped_or_unclear_is_named_with_its_line() {
        let (short, bare) = (&B[..41], &B[2..]);
        for (text, start) in [
            ("@a\r\n\r\nbob", "line 3: \"bob\" is not a wallet address"),
            ("bob\n@a", "line 1: \"bob\" is not"),
            ("wallet.eth\n@a", "line 1: \"wallet.eth\" is not"),
            ("wallet\nbob.eth\n@a", "line 2: \"bob.eth\" is not"),
            ("@a,\"spam\n@b\"", "line 1: a quote is not closed"),
            ("@a,\"spam\nbob", "line 1: a quote is not closed"),
            ("bob", "line 1: \"bob\" is not"),
            ("@a and @b", "line 1: \"and\" is not"),
            (&format!("{short}\nwallet\n@a"), "line 1: \"0x0"),
            (&format!("@a, {short}"), "line 1: \"0x0"),
            (&format!("@a, {bare}"), "line 1: \"000"),
            (&format!("@a;O{}", &B[1..]), "line 1: \"Ox0"),
            ("name,wallet\nAnn,@a\nBob,", "line 3: \"\" is not"),
            (
                "wallet,reporter\n@a,@b",
                "line 2: it is unclear whether to ban the wallet in column 2",
            ),
            ("wallet,reporter's wallet\n@a,@b", "line 2: it is unclear"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(start), "{text}: {error}");
        }
    }
}
