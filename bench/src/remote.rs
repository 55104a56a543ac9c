//! Another process that takes samples on request, and is blocked on its input between them.
//!
//! It first prints a greeting, and then answers each line with a line:
//!
//! ```text
//! > Contended.fight nanos=100000000 threads=2
//! < time=38.1 processor=70.2 least_served=0.97 tail_wait=5210.0
//! ```
//!
//! It ends when its input does. A failure goes to standard error, and ends it too.

use std::io::{BufRead, BufReader, Write, stdin, stdout};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::harness::{Sample, Trial};

pub struct Remote {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Remote {
    /// Starts the process, and waits for its greeting.
    pub fn start(command: &mut Command) -> Result<(Self, String)> {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process =
            process.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut remote = Self { process, replies };
        let greeting = remote.reply()?;
        Ok((remote, greeting))
    }

    pub fn sample(&mut self, workload: &str, trial: &Trial) -> Result<Sample> {
        let params: String =
            trial.params.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        let request = format!("{workload} nanos={}{params}\n", trial.duration.as_nanos());
        self.process.stdin.as_mut().expect("it is piped").write_all(request.as_bytes())?;
        let reply = self.reply()?;
        parse_sample(&reply).with_context(|| format!("the other process answered {reply:?}"))
    }

    fn reply(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(
            self.replies.read_line(&mut line)? > 0,
            "the other process ended without answering"
        );
        Ok(line.trim_end().to_owned())
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // `wait` closes its input first.
        let _ = self.process.wait();
    }
}

/// Plays the other process's part.
pub fn serve(sample: impl Fn(&str, &Trial) -> Result<Sample>) -> Result<()> {
    writeln!(stdout(), "ready")?;
    for line in stdin().lines() {
        // A trial's names are static, and a run makes a few hundred requests.
        let (workload, trial) = parse_request(line?.leak())?;
        writeln!(stdout(), "{}", format_sample(&sample(workload, &trial)?))?;
    }
    Ok(())
}

fn parse_request(request: &'static str) -> Result<(&'static str, Trial)> {
    let (workload, params) = request.split_once(' ').context("a request has no length")?;
    let mut trial = Trial { duration: Duration::ZERO, params: Vec::new() };
    for param in params.split(' ') {
        match param.split_once('=') {
            Some(("nanos", value)) => trial.duration = Duration::from_nanos(value.parse()?),
            Some((name, value)) => trial.params.push((name, value.parse()?)),
            None => bail!("{param:?} is not a parameter"),
        }
    }
    Ok((workload, trial))
}

fn format_sample(sample: &Sample) -> String {
    let figures = [
        ("time", Some(sample.time)),
        ("processor", sample.processor),
        ("least_served", sample.least_served),
        ("tail_wait", sample.tail_wait),
    ];
    let present =
        figures.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)));
    present.collect::<Vec<_>>().join(" ")
}

fn parse_sample(reply: &str) -> Result<Sample> {
    let mut sample = Sample::default();
    for figure in reply.split(' ') {
        match figure.split_once('=') {
            Some(("time", value)) => sample.time = value.parse()?,
            Some(("processor", value)) => sample.processor = Some(value.parse()?),
            Some(("least_served", value)) => sample.least_served = Some(value.parse()?),
            Some(("tail_wait", value)) => sample.tail_wait = Some(value.parse()?),
            _ => bail!("{figure:?} is not a figure"),
        }
    }
    Ok(sample)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_survives_the_pipe() {
        let sample = Sample { processor: Some(0.1), tail_wait: Some(7e9), ..Sample::of(1.0 / 3.0) };
        assert_eq!(parse_sample(&format_sample(&sample)).unwrap(), sample);
    }
}
