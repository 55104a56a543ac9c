//! What a request asks for, in the words of `jstack`, `jcmd` or the `hotthread` command.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::request::Request;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    ProtocolVersion,
    RuntimeVersion,
    Help(Option<&'static Manual>),
    Print { lists_locks: bool, has_stacks: bool },
    DumpToFile { path: String, format: Format, overwrites: bool },
    Snapshot { has_stacks: bool },
    Watch { period: Duration },
    Trace { capacity: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
}

/// One of `jcmd`'s commands.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Manual {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// Each option's name and meaning.
    pub(crate) options: &'static [(&'static str, &'static str)],
    /// The word that may follow them.
    pub(crate) operand: Option<&'static str>,
}

pub(crate) static MANUALS: [Manual; 4] = [
    Manual {
        name: "Thread.dump_to_file",
        summary: "Write all threads, with their stacks, to a file. %p in its path is the process id.",
        options: &[
            ("-format", "plain or json (default: plain)"),
            ("-overwrite", "Replace an existing file (default: false)"),
        ],
        operand: Some("<filepath>"),
    },
    Manual {
        name: "Thread.print",
        summary: "Print all threads, with their stacks, locks and deadlocks.",
        options: &[
            ("-l", "Also list the locks that are not monitors (default: false)"),
            ("-e", "Accepted, and adds nothing"),
            ("-stacks", "Take stacks, which sends each thread a signal (default: true)"),
        ],
        operand: None,
    },
    Manual {
        name: "VM.version",
        summary: "Print the version of hotthread.",
        options: &[],
        operand: None,
    },
    Manual {
        name: "help",
        summary: "List the commands, or describe one.",
        options: &[],
        operand: Some("[<command>]"),
    },
];

impl Command {
    /// A mistake is given as the text to reply with.
    pub(crate) fn parse(request: &Request<'_>) -> Result<Self, String> {
        let [first, ..] = request.arguments;
        match request.operation {
            "getversion" => Ok(Self::ProtocolVersion),
            "threaddump" => Ok(Self::Print { lists_locks: first.contains('l'), has_stacks: true }),
            "jcmd" => Self::diagnostic(first)
                .map_err(|mistake| format!("java.lang.IllegalArgumentException: {mistake}")),
            "snapshot" => Ok(Self::Snapshot { has_stacks: first == "stacks" }),
            "watch" => number(first, "period in ms", 50..=60_000)
                .map(|millis| Self::Watch { period: Duration::from_millis(millis as u64) }),
            "trace" => {
                number(first, "buffer size", 1..=1 << 20).map(|capacity| Self::Trace { capacity })
            }
            other => Err(format!("Operation {} not recognized!", other.escape_debug())),
        }
    }

    fn diagnostic(line: &str) -> Result<Self, String> {
        let words = split(line)?;
        let Some((name, words)) = words.split_first() else { return Ok(Self::Help(None)) };
        let manual = Manual::named(name)?;
        if words.iter().any(|word| matches!(word.as_str(), "-h" | "-help" | "--help")) {
            return Ok(Self::Help(Some(manual)));
        }
        let given = Arguments::sort(words, manual)?;
        Ok(match manual.name {
            "Thread.dump_to_file" => Self::DumpToFile {
                path: given.operand.ok_or("The argument 'filepath' is mandatory.")?.to_owned(),
                format: match given.value("-format").as_deref() {
                    None | Some("plain" | "text") => Format::Text,
                    Some("json") => Format::Json,
                    Some(other) => return Err(format!("-format is plain or json, not {other:?}")),
                },
                overwrites: given.switch("-overwrite")?.unwrap_or(false),
            },
            "Thread.print" => Self::Print {
                lists_locks: given.switch("-l")?.unwrap_or(false),
                has_stacks: given.switch("-stacks")?.unwrap_or(true),
            },
            "VM.version" => Self::RuntimeVersion,
            _ => Self::Help(given.operand.map(Manual::named).transpose()?),
        })
    }
}

impl Manual {
    fn named(name: &str) -> Result<&'static Self, String> {
        let manual = MANUALS.iter().find(|manual| manual.name.eq_ignore_ascii_case(name));
        manual.ok_or_else(|| format!("Unknown diagnostic command '{}'", name.escape_debug()))
    }
}

#[derive(Default)]
struct Arguments<'a> {
    options: Vec<(&'static str, &'a str)>,
    operand: Option<&'a str>,
}

impl<'a> Arguments<'a> {
    fn sort(words: &'a [String], manual: &Manual) -> Result<Self, String> {
        let mut sorted = Self::default();
        for word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let is_operand = manual.operand.is_some() && !word.starts_with('-');
            match manual.options.iter().find(|(option, _)| option.eq_ignore_ascii_case(name)) {
                Some((option, _)) => sorted.options.push((option, value)),
                None if is_operand && sorted.operand.is_none() => sorted.operand = Some(word),
                None => {
                    let word = word.escape_debug();
                    return Err(format!("Unknown argument '{word}' in diagnostic command."));
                }
            }
        }
        Ok(sorted)
    }

    /// In lower case.
    fn value(&self, option: &str) -> Option<String> {
        let given = self.options.iter().rfind(|(name, _)| *name == option);
        given.map(|(_, value)| value.to_lowercase())
    }

    fn switch(&self, option: &str) -> Result<Option<bool>, String> {
        match self.value(option).as_deref() {
            None => Ok(None),
            Some("" | "true") => Ok(Some(true)),
            Some("false") => Ok(Some(false)),
            Some(other) => Err(format!("{option} is true or false, not {other:?}")),
        }
    }
}

fn number(text: &str, meaning: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    let (least, most) = range.into_inner();
    number.ok_or_else(|| format!("The {meaning} must be from {least} to {most}, not {text:?}"))
}

/// Splits at spaces, as `jcmd` joins its arguments with them. A quote counts only where a word or a
/// value begins, and nothing is escaped, so most paths need no care.
fn split(line: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        let value_at = plain.find('=').filter(|_| plain.starts_with('-')).map_or(0, |at| at + 1);
        let (name, value) = rest.split_at(value_at);
        let (word, after) = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let (quoted, after) =
                    value[1..].split_once(quote).ok_or("A quote is not closed.")?;
                ([name, quoted].concat(), after)
            }
            _ => (plain.to_owned(), after),
        };
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}
