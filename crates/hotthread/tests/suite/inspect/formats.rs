use hotthread::Monitor;
use hotthread::ThreadState::{TimedWaiting, Waiting};
use hotthread::inspect::{self, Frame, Language, Listing, Snapshot};

use super::{leak, ring, start_until};
use crate::support::{HANG, isolated};

const FORGERY: &str = "x\" #9 prio=5\r\n\n\"forged\" -> y [\u{1b}[2J\u{2028}&lt;\\N\\";

fn deadlocked(names: [&str; 2]) -> Snapshot {
    ring(&names);
    inspect::snapshot()
}

/// The text with each number as `N`, and no paths before type names.
fn shape(text: &str) -> String {
    let numbers = regex_lite::Regex::new(r"0x[0-9a-f]+|-?[0-9][0-9.]*").unwrap();
    let paths = regex_lite::Regex::new(r"(\w+::)+").unwrap();
    paths.replace_all(&numbers.replace_all(text, "N"), "").into_owned()
}

#[test]
fn the_text_has_hotspots_form() {
    isolated("", || {
        let (held, mailbox) = (leak(Monitor::new(())), leak(Monitor::new(true)));
        start_until("sleeper", TimedWaiting, || drop((held.lock(), hotthread::sleep(HANG))));
        start_until("waiter", Waiting, || mailbox.lock().wait().unwrap());
        start_until("parked", Waiting, hotthread::park);
        let snapshot = deadlocked(["a", "b"]);
        let text = shape(&snapshot.to_text(Listing::Short));
        let ids = "#N prio=N os_prio=N cpu=Nms elapsed=Ns tid=N nid=N";
        let state = "  [N]\n   java.lang.Thread.State:";
        let locks = "\t- waiting to lock <N> (a Monitor<Fork>)\n\t- locked <N> (a Monitor<Fork>)\n";
        let wants = "  waiting to lock monitor N (object N, a Monitor<Fork>),\n  which is held by";
        assert!(text.starts_with("NNN N:N:N\nFull thread dump hotthread N"), "{text}");
        for part in [
            format!("\n\n\"sleeper\" {ids} waiting on condition{state} TIMED_WAITING (sleeping)\n"),
            "(sleeping)\n\t- locked <N> (a lock)\n\n".to_owned(),
            format!("\"waiter\" {ids} in Object.wait(){state} WAITING (on object monitor)\n"),
            "monitor)\n\t- waiting on <N> (a Monitor<bool>)\n\n".to_owned(),
            format!("\"parked\" {ids} waiting on condition{state} WAITING (parking)\n\n"),
            format!("\"a\" {ids} waiting for monitor entry{state} BLOCKED (on object monitor)\n"),
            format!("monitor)\n{locks}\n"),
            format!(
                "\n\n\nFound one Java-level deadlock:\n=============================\n\
                 \"a\":\n{wants} \"b\"\n\n\"b\":\n{wants} \"a\"\n\n\
                 Java stack information for the threads listed above:\n\
                 ===================================================\n\
                 \"a\":\n{locks}\"b\":\n{locks}\nFound N deadlock.\n"
            ),
        ] {
            assert!(text.contains(&part), "{part}\nis not in\n{text}");
        }
        assert!(!text.contains("ownable"));
        assert!(
            snapshot.to_string().contains("\n\n   Locked ownable synchronizers:\n\t- None\n\n")
        );
    });
}

#[test]
fn the_graph_shows_a_cycle_in_red() {
    isolated("", || {
        let snapshot = deadlocked(["a", "b"]);
        let graph = snapshot.to_graphviz();
        for link in &snapshot.deadlocks[0].links {
            let (waiter, blocker) = (link.waiter.id, link.blocker.id);
            let lock = link.wait.object.as_ref().unwrap().address;
            for line in [
                format!("thread_{waiter} [label=\"{}\\nBLOCKED\"", link.waiter.name),
                format!("thread_{waiter} -> object_{lock:x} [label=\"wants\", color=red"),
                format!("object_{lock:x} -> thread_{blocker} [label=\"held by\", color=red"),
            ] {
                assert!(graph.contains(&line), "{line}\nis not in\n{graph}");
            }
        }
        assert_eq!(graph.matches(" -> ").count(), 4);
    });
}

#[test]
fn a_name_forges_nothing() {
    isolated("", || {
        let forged = deadlocked([FORGERY, "b"]);
        let mut plain = forged.clone();
        plain.threads.iter_mut().filter(|t| t.name == FORGERY).for_each(|t| t.name = "a".into());
        plain.deadlocks[0].links[0].waiter.name = "a".into();
        plain.deadlocks[0].links[1].blocker.name = "a".into();

        let shown =
            r"x\u0022 #9 prio=5\u000d\u000a\u000a\u0022forged\u0022 -> y [\u001b[2J\u2028&lt;\\N\\";
        assert_eq!(forged.to_string().replace(shown, "a"), plain.to_string());
        let label = shown.replace('\\', r"\\").replace('&', "&amp;");
        assert_eq!(forged.to_graphviz().replace(&label, "a"), plain.to_graphviz());
    });
}

#[test]
fn json_reads_back_as_it_was() {
    isolated("", || {
        let lock = leak(Monitor::new(()));
        super::start("leaker", || std::mem::forget(lock.lock())).join().unwrap();
        let snapshot = deadlocked([FORGERY, "b"]);
        let json = snapshot.to_json();
        assert_eq!(Snapshot::from_json(&json).unwrap(), snapshot);
        let error = Snapshot::from_json(&json.replace("\"priority\":5", "\"priority\":11"));
        assert!(error.unwrap_err().to_string().contains("from 1 to 10"));
    });
}

#[test]
fn the_jdks_json_has_its_keys() {
    isolated("", || {
        let snapshot = deadlocked([FORGERY, "b"]);
        let file: serde_json::Value = serde_json::from_str(&snapshot.to_jdk_json()).unwrap();
        let dump = &file["threadDump"];
        assert_eq!(dump["processId"], std::process::id().to_string());
        let time = humantime::parse_rfc3339(dump["time"].as_str().unwrap());
        assert_eq!(time, Ok(snapshot.taken_at));
        let root = &dump["threadContainers"][0];
        assert_eq!(root["container"], "<root>");
        assert_eq!(root["threadCount"], snapshot.threads.len().to_string());
        let threads = root["threads"].as_array().unwrap();
        let [a, b] = [FORGERY, "b"].map(|name| threads.iter().find(|t| t["name"] == name).unwrap());
        assert_eq!(a["state"], "BLOCKED");
        assert!(a["blockedOn"].as_str().unwrap().contains("Fork>@"));
        assert_eq!(a["blockedOn"], b["monitorsOwned"][0]["locks"][0]);
        assert_eq!(a.get("waitingOn"), None);
    });
}

#[test]
fn a_runtime_gives_its_frames_and_lock_names_while_it_lives() {
    struct Java;
    impl Language for Java {
        fn frames(&self, thread: &hotthread::Thread) -> Vec<Frame> {
            assert_ne!(thread.name(), "b", "a faulty runtime");
            vec![Frame::new("Table.eat").at("Table.java", 7), Frame::new(FORGERY)]
        }

        fn lock_name(&self, _: usize) -> Option<String> {
            Some("org.example.Fork".into())
        }
    }

    isolated("", || {
        let java = std::sync::Arc::new(Java);
        inspect::add_language(&java);
        let text = shape(&deadlocked(["a", "b"]).to_string());
        let lock = "\t- waiting to lock <N> (a org.example.Fork)\n";
        assert!(text.contains(&format!("\"a\":\n\tat Table.eat(Table.java:N)\n{lock}")), "{text}");
        assert!(text.contains(&format!("\"b\":\n{lock}")) && !text.contains("\"forged"), "{text}");
        assert!(inspect::deadlocks()[0].to_string().contains("org.example.Fork"));
        drop(java);
        assert!(!inspect::snapshot().to_string().contains("org.example"));
    });
}
