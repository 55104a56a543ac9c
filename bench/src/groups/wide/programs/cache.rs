//! A cache of bounded size in shards, which loads what it lacks with no lock held.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;

use crate::harness::crew::Crew;
use crate::harness::work::Work;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::Monitors;

const CAPACITY: usize = 8192;
/// Keys have up to this many bits, and each length is as likely as any other: a few keys are hot.
const KEY_BITS: u32 = 15;
const LOAD_NANOS: usize = 300;

#[derive(Clone, Copy)]
struct Page {
    key: u64,
    content: u64,
}

#[derive(Default)]
struct Shard {
    pages: HashMap<u64, Page>,
    oldest_first: VecDeque<u64>,
    requests: u64,
}

impl Shard {
    fn get(&mut self, key: u64) -> Option<Page> {
        self.requests += 1;
        self.pages.get(&key).copied()
    }

    fn put(&mut self, page: Page, capacity: usize) {
        if self.pages.insert(page.key, page).is_none() {
            self.oldest_first.push_back(page.key);
        }
        if self.pages.len() > capacity {
            self.pages.remove(&self.oldest_first.pop_front().expect("each page is listed"));
        }
    }
}

struct Cache<L: Monitors> {
    shards: Vec<Padded<L::Lock<Shard>>>,
    shard_capacity: usize,
    load: Work,
}

impl<L: Monitors> Cache<L> {
    fn request(&self, key: u64) -> Page {
        let shard = &*self.shards[key as usize % self.shards.len()];
        let cached = L::lock::<Shard>(shard).get(key);
        cached.unwrap_or_else(|| {
            let page = Page { key, content: self.load.on(key) };
            L::lock::<Shard>(shard).put(page, self.shard_capacity);
            page
        })
    }
}

pub fn cache<L: Monitors>(trial: &Trial) -> Sample {
    let count = trial.get("shards");
    let cache = Cache::<L> {
        shards: (0..count).map(|_| Padded(L::new(Shard::default()))).collect(),
        shard_capacity: CAPACITY / count,
        load: Work::lasting(LOAD_NANOS),
    };
    let finished = Crew::contending(trial).run(trial, |worker| {
        let mut random = Rng::with_seed(worker.index as u64);
        while worker.should_continue() {
            let bits = random.u32(1..=KEY_BITS);
            let key = random.u64(..1 << bits);
            let page = worker.waiting(|| cache.request(key));
            assert_eq!(page.key, key, "{} gave the wrong page", L::NAME);
            worker.count(1);
        }
    });
    let mut requests = 0;
    for Padded(shard) in cache.shards {
        let shard: Shard = L::into_inner(shard);
        let is_intact = shard.pages.iter().all(|(&key, page)| page.content == cache.load.on(key));
        assert!(is_intact, "{} spoiled a page", L::NAME);
        requests += shard.requests;
    }
    assert_eq!(requests, finished.total, "{} lost a request", L::NAME);
    finished.sample
}
