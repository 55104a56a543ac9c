//! An echo server with a thread for each connection, which Ctrl-C shuts down cleanly.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use hotthread::io::Interruptible;
use hotthread::{Builder, Interrupted};

/// Sends each client's bytes back to it. On Ctrl-C it says goodbye to all clients, and exits.
#[derive(Parser)]
struct Args {
    /// The port to listen on, at 127.0.0.1. With 0 the system picks one
    #[arg(default_value_t = 0)]
    port: u16,
}

static GOODBYES: AtomicUsize = AtomicUsize::new(0);

fn serve(client: &Interruptible<TcpStream>) -> io::Result<()> {
    let (mut reader, mut writer) = (client, client);
    match io::copy(&mut reader, &mut writer) {
        Err(error) if Interrupted::is(&error) => {
            // The connection is still usable. A client that doesn't read can't hold us up.
            client.set_write_timeout(Some(Duration::from_secs(1)))?;
            hotthread::uninterruptibly(|| writer.write_all(b"goodbye\n"))?;
            GOODBYES.fetch_add(1, Relaxed);
            Ok(())
        }
        result => result.map(drop),
    }
}

fn main() -> anyhow::Result<()> {
    let port = Args::parse().port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("can't listen on port {port}"))?;
    let listener = Interruptible::new(listener)?;
    let main = hotthread::current();
    ctrlc::set_handler(move || main.interrupt())?;
    println!("listening on {}", listener.local_addr()?);

    // When its body has been interrupted, a scope interrupts its threads and joins them.
    hotthread::scope(|scope| {
        loop {
            let started = listener.accept().and_then(|(client, peer)| {
                let work = move || serve(&client).unwrap_or_else(|e| eprintln!("{peer}: {e}"));
                Builder::new()
                    .name(peer.to_string())
                    .stack_size(128 << 10)
                    .spawn_scoped(scope, work)
            });
            match started {
                Ok(_) => {}
                Err(error) if Interrupted::is(&error) => return,
                // Most likely descriptors or threads have run out, until some client leaves.
                Err(error) => {
                    eprintln!("can't take a client: {error}");
                    if hotthread::sleep(Duration::from_millis(500)).is_err() {
                        return;
                    }
                }
            }
        }
    });
    println!("said goodbye to {} clients", GOODBYES.load(Relaxed));
    Ok(())
}
