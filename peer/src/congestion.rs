//! Congestion control: what decides a QP's rate.

use std::fmt;
use std::time::Duration;

use ibraw_packets::Timestamp;

use crate::Error;

/// Sets the rate of one QP from what happens to it. Calls come in the order of their times.
pub trait CongestionControl: fmt::Debug + Send + Sync {
    /// A request packet of `bytes` leaves. Returns the rate, in bits a second, that decides how
    /// long the next one waits.
    fn on_sent(&mut self, now: Timestamp, bytes: usize) -> u64;

    /// A CNP or a BECN has arrived.
    fn on_cnp(&mut self, now: Timestamp);

    /// So many more packets are acknowledged.
    fn on_acknowledged(&mut self, _now: Timestamp, _packets: u64) {}

    /// A NAK or a timeout shows that a packet was lost.
    fn on_loss(&mut self, _now: Timestamp) {}
}

/// The parameters of [`Dcqcn`]. Rates are in bits a second.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DcqcnSettings {
    /// The rate at the start, and the highest.
    pub line_rate: u64,
    /// The lowest rate.
    pub min_rate: u64,
    /// `g`: the weight of the latest period in alpha, the estimate of congestion.
    pub gain: f64,
    /// `N`: a CNP that comes less than this after the last cut is passed over. The paper has the
    /// receiver keep this distance, but a receiver does not know how the other periods are scaled.
    pub decrease_period: Duration,
    /// `K`: alpha decays once for each such time without a CNP.
    pub alpha_period: Duration,
    /// `T`: the rate rises once for each such time without a CNP.
    pub increase_period: Duration,
    /// `B`: it also rises once for each so many bytes.
    pub increase_bytes: u64,
    /// `F`: so many rises only approach the rate before the CNP. Later ones raise that target.
    pub fast_recovery_steps: u32,
    /// What the target gains in a rise once the timer or the byte count has passed `F`.
    pub additive_step: u64,
    /// What it gains once both have.
    pub hyper_step: u64,
}

impl DcqcnSettings {
    /// The values published for 40 Gb/s, scaled to `line_rate`: steps in proportion, and on a
    /// slower link longer periods, so that each still spans as many packets.
    pub fn new(line_rate: u64) -> Self {
        const PUBLISHED_RATE: f64 = 40e9;
        let slowness = (PUBLISHED_RATE / line_rate.max(1) as f64).max(1.0);
        let period = Duration::from_micros(55).mul_f64(slowness);
        let additive_step = (line_rate / 1000).max(1);
        Self {
            line_rate,
            min_rate: additive_step,
            gain: 1.0 / 256.0,
            decrease_period: Duration::from_micros(50).mul_f64(slowness),
            alpha_period: period,
            increase_period: period,
            increase_bytes: 10_000_000,
            fast_recovery_steps: 5,
            additive_step,
            hyper_step: 10 * additive_step,
        }
    }
}

/// The sender's side of DCQCN (Zhu and others, SIGCOMM 2015).
///
/// A CNP cuts the rate by alpha / 2. Without CNPs the rate climbs halfway to its target in each
/// step, and after the steps of fast recovery the target climbs too. The timers are not run but
/// caught up with at the next call, so an idle QP costs nothing.
#[derive(Clone, Debug)]
pub struct Dcqcn {
    settings: DcqcnSettings,
    rate: f64,
    target: f64,
    alpha: f64,
    last_cnp: Option<Timestamp>,
    /// The rises since the last CNP that time has caused, and that bytes have.
    timer_steps: u64,
    byte_steps: u64,
    bytes: u64,
}

impl Dcqcn {
    /// Starts at the line rate.
    pub fn new(settings: DcqcnSettings) -> Result<Self, Error> {
        let DcqcnSettings { line_rate, min_rate, alpha_period, increase_period, .. } = settings;
        if min_rate == 0 || min_rate > line_rate {
            return Err(Error::new("DCQCN's lowest rate must be from 1 to the line rate"));
        }
        if !(0.0..=1.0).contains(&settings.gain) {
            return Err(Error::new("DCQCN's gain must be from 0 to 1"));
        }
        let amounts = [settings.increase_bytes, settings.additive_step, settings.hyper_step];
        if alpha_period.is_zero() || increase_period.is_zero() || amounts.contains(&0) {
            return Err(Error::new("DCQCN's periods, steps and byte count must be above zero"));
        }
        Ok(Self {
            settings,
            rate: line_rate as f64,
            target: line_rate as f64,
            alpha: 1.0,
            last_cnp: None,
            timer_steps: 0,
            byte_steps: 0,
            bytes: 0,
        })
    }

    /// The rate at `now`, in bits a second.
    pub fn rate(&mut self, now: Timestamp) -> u64 {
        if self.is_slowed() {
            let due = self.periods_since_cnp(now, self.settings.increase_period);
            while self.timer_steps < due && self.is_slowed() {
                self.timer_steps += 1;
                self.increase();
            }
        }
        self.rate.round() as u64
    }

    fn is_slowed(&self) -> bool {
        self.rate < self.settings.line_rate as f64
    }

    fn periods_since_cnp(&self, now: Timestamp, period: Duration) -> u64 {
        self.last_cnp.map_or(0, |cnp| (now.since(cnp).as_nanos() / period.as_nanos()) as u64)
    }

    fn increase(&mut self) {
        let is_recovered = |steps| steps > self.settings.fast_recovery_steps.into();
        let step = match (is_recovered(self.timer_steps), is_recovered(self.byte_steps)) {
            (false, false) => 0,
            (true, true) => self.settings.hyper_step,
            _ => self.settings.additive_step,
        };
        self.target = (self.target + step as f64).min(self.settings.line_rate as f64);
        // Rounding up lets the rate reach its target.
        self.rate = self.rate.midpoint(self.target).ceil();
    }
}

impl CongestionControl for Dcqcn {
    fn on_sent(&mut self, now: Timestamp, bytes: usize) -> u64 {
        self.bytes += bytes as u64;
        if self.bytes >= self.settings.increase_bytes {
            (self.bytes, self.byte_steps) = (0, self.byte_steps + 1);
            self.increase();
        }
        self.rate(now)
    }

    fn on_cnp(&mut self, now: Timestamp) {
        let DcqcnSettings { gain, alpha_period, min_rate, .. } = self.settings;
        if self.last_cnp.is_some_and(|cut| now.since(cut) < self.settings.decrease_period) {
            return;
        }
        self.rate(now);
        self.alpha *= (1.0 - gain).powf(self.periods_since_cnp(now, alpha_period) as f64);
        self.target = self.rate;
        self.rate = (self.rate * (1.0 - self.alpha / 2.0)).max(min_rate as f64);
        self.alpha = (1.0 - gain) * self.alpha + gain;
        (self.last_cnp, self.timer_steps, self.byte_steps, self.bytes) = (Some(now), 0, 0, 0);
    }
}
