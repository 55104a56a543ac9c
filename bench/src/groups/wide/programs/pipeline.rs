//! Log lines are written, parsed, priced and added up, by stages with bounded queues between them.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::harness::crew::{Crew, Report, Worker};
use crate::harness::work::Work;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::Monitors;

const STAGES: usize = 4;
const CUSTOMERS: usize = 32;
const PRICING_NANOS: usize = 150;

struct Items<T> {
    queue: VecDeque<T>,
    writers: usize,
}

/// Peers get a condition variable for each side. A monitor has one set of waiters for both, so
/// everybody notifies all, and only when the queue stops being empty or full.
struct Queue<L: Monitors, T: Send> {
    items: L::Lock<Items<T>>,
    has_item: L::Condition,
    has_room: L::Condition,
    capacity: usize,
}

impl<L: Monitors, T: Send> Queue<L, T> {
    fn new(capacity: usize, writers: usize) -> Padded<Self> {
        let items = L::new(Items { queue: VecDeque::with_capacity(capacity), writers });
        Padded(Self { items, has_item: Default::default(), has_room: Default::default(), capacity })
    }

    fn put(&self, item: T) {
        let mut items = L::lock::<Items<T>>(&self.items);
        while items.queue.len() == self.capacity {
            items = L::wait(&self.has_room, items);
        }
        items.queue.push_back(item);
        if items.queue.len() == 1 {
            L::notify_all(&self.has_item, &mut items);
        }
    }

    /// `None` once the queue is empty and every writer has left.
    fn take(&self) -> Option<T> {
        let mut items = L::lock::<Items<T>>(&self.items);
        while items.queue.is_empty() && items.writers > 0 {
            items = L::wait(&self.has_item, items);
        }
        if items.queue.len() == self.capacity {
            L::notify_all(&self.has_room, &mut items);
        }
        items.queue.pop_front()
    }

    fn leave(&self) {
        let mut items = L::lock::<Items<T>>(&self.items);
        items.writers -= 1;
        L::notify_all(&self.has_item, &mut items);
    }

    fn drain(&self, worker: &mut Worker, mut each: impl FnMut(T)) {
        while let Some(item) = worker.waiting(|| self.take()) {
            each(item);
            worker.count(1);
        }
    }
}

struct Request {
    customer: usize,
    bytes: u64,
}

impl Request {
    fn parse(line: &str) -> Option<Self> {
        let (customer, bytes) = line.strip_prefix("GET /customers/")?.split_once(' ')?;
        Some(Self { customer: customer.parse().ok()?, bytes: bytes.parse().ok()? })
    }
}

#[derive(Default)]
struct Bill {
    bytes: u64,
    price: u64,
}

/// `threads` is the number in each stage.
pub fn pipeline<L: Monitors>(trial: &Trial) -> Sample {
    let (width, capacity) = (trial.get("threads"), trial.get("capacity"));
    let lines = Queue::<L, String>::new(capacity, width);
    let parsed = Queue::<L, Request>::new(capacity, width);
    let priced = Queue::<L, (Request, u64)>::new(capacity, width);
    let bills: Vec<_> = (0..CUSTOMERS).map(|_| L::new(Bill::default())).collect();
    let pricing = Work::lasting(PRICING_NANOS);

    let crew =
        Crew { threads: STAGES * width, counts_per_operation: STAGES, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        let mut bytes_logged = 0;
        match worker.index % STAGES {
            0 => {
                let mut random = Rng::with_seed(worker.index as u64);
                while worker.should_continue() {
                    let (customer, bytes) = (random.usize(..CUSTOMERS), random.u64(..100_000));
                    let line = format!("GET /customers/{customer} {bytes}");
                    worker.waiting(|| lines.put(line));
                    bytes_logged += bytes;
                    worker.count(1);
                }
                lines.leave();
            }
            1 => {
                lines.drain(worker, |line| parsed.put(Request::parse(&line).expect("it is valid")));
                parsed.leave();
            }
            2 => {
                parsed.drain(worker, |request| {
                    let price = pricing.on(request.bytes) % 100;
                    priced.put((request, price));
                });
                priced.leave();
            }
            _ => priced.drain(worker, |(request, price)| {
                let mut bill = L::lock::<Bill>(&bills[request.customer]);
                bill.bytes += request.bytes;
                bill.price += price;
            }),
        }
        bytes_logged
    });
    let billed: u64 = bills.into_iter().map(|bill| L::into_inner::<Bill>(bill).bytes).sum();
    let logged: u64 = finished.outputs.iter().sum();
    assert_eq!(billed, logged, "{} lost or repeated a line", L::NAME);
    finished.sample
}
