//! The responder and the requester, on the caller's clock.

use std::ffi::{c_char, c_int};
use std::ops::Range;

use ibraw_packets::headers::Transport;
use ibraw_packets::language::Word;
use ibraw_packets::{Batch, Participant, Route, Timestamp, Wire};
use ibraw_peer::limits::MAX_REGION_BYTES;
use ibraw_peer::{
    Access, Config, Path, Peer, QpSettings, Region, Requester, RequesterConfig, Status, WorkRequest,
};

use crate::IBRAW_NONE;
use crate::boundary::{
    Result, bytes, check_unread, free, give, handle, new_handle, record, status, store, text,
    with_texts,
};
use crate::frames::Queue;
use crate::settings::Settings;

enum Role {
    Responder(Box<Peer>),
    /// With the number of its one QP.
    Requester(Box<Requester>, u32),
}

/// A responder or a requester.
pub struct IbrawModel {
    role: Role,
    outgoing: Queue,
    now: Timestamp,
}

impl IbrawModel {
    fn new(role: Role) -> Self {
        Self { role, outgoing: Queue::default(), now: Timestamp(0) }
    }

    fn participant(&mut self) -> &mut dyn Participant {
        match &mut self.role {
            Role::Responder(peer) => &mut **peer,
            Role::Requester(requester, _) => &mut **requester,
        }
    }

    fn requester(&mut self) -> Result<(&mut Requester, u32)> {
        match &mut self.role {
            Role::Requester(requester, qpn) => Ok((requester, *qpn)),
            Role::Responder(_) => Err("this model is a responder, not a requester".into()),
        }
    }

    fn memory(&mut self, offset: u64, length: c_int) -> Result<&mut [u8]> {
        let memory = match &mut self.role {
            Role::Responder(peer) => peer.memory_mut(),
            Role::Requester(requester, _) => requester.memory_mut(),
        };
        let size = memory.len();
        let range = || span(offset.try_into().ok()?, length.try_into().ok()?);
        let outside = || format!("{length} bytes at {offset} are not within the {size} of memory");
        Ok(range().and_then(|range| memory.get_mut(range)).ok_or_else(outside)?)
    }

    fn set_time(&mut self, now_ns: u64) -> Result<Timestamp> {
        if now_ns < self.now.0 {
            return Err(format!("the time went back from {} to {now_ns} ns", self.now.0).into());
        }
        self.now = Timestamp(now_ns);
        Ok(self.now)
    }
}

fn span(offset: usize, length: usize) -> Option<Range<usize>> {
    Some(offset..offset.checked_add(length)?)
}

fn choose<T: Copy>(choices: [(&str, T); 3], word: Word<'_>) -> std::result::Result<T, String> {
    let chosen = choices.into_iter().find(|(name, _)| word.is(name)).map(|(_, choice)| choice);
    chosen.ok_or_else(|| format!("use one of {}", choices.map(|(name, _)| name).join(", ")))
}

/// What both models take.
fn qp_and_region(settings: &mut Settings<'_>, access: Access) -> Result<(QpSettings, Region)> {
    let mut qp = QpSettings::default();
    let transports = [("rc", Transport::Rc), ("uc", Transport::Uc), ("ud", Transport::Ud)];
    let transport = settings.get("transport", |word| choose(transports, word))?;
    qp.transport = transport.unwrap_or(qp.transport);
    settings.set("qp", &mut qp.qpn)?;
    settings.set("peer_qp", &mut qp.remote_qpn)?;
    settings.set("mtu", &mut qp.mtu)?;
    settings.set("pkey", &mut qp.pkey)?;
    settings.set("qkey", &mut qp.qkey)?;
    settings.set("rnr_timer", &mut qp.rnr_timer)?;
    settings.set("retries", &mut qp.retries)?;
    settings.set("rnr_retries", &mut qp.rnr_retries)?;
    qp.receives = settings.number("receives")?;
    if let Some(timeout) = settings.duration("ack_timeout")? {
        qp.ack_timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
    }
    let mut region = Region::default();
    if let Some(size) = settings.number::<usize>("size")? {
        if size > MAX_REGION_BYTES {
            return Err(format!("size is past the limit of {MAX_REGION_BYTES} bytes").into());
        }
        region.bytes = vec![0; size];
    }
    settings.set("va", &mut region.va)?;
    settings.set("rkey", &mut region.rkey)?;
    region.access = settings.parsed("access")?.unwrap_or(access);
    Ok((qp, region))
}

/// Makes a responder from settings such as `qp=0x11 peer_qp=0x22 psn=5 va=0x1000 rkey=7`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_responder_new(settings: *const c_char) -> *mut IbrawModel {
    new_handle(|| {
        // SAFETY: the header's rules.
        let mut settings = Settings::parse(unsafe { text(settings) }?)?;
        let (mut qp, region) = qp_and_region(&mut settings, Access::ALL)?;
        let mut config = Config::default();
        config.cm_psn = settings.number("psn")?;
        qp.expected_psn = config.cm_psn.unwrap_or(0);
        settings.set("peer_psn", &mut qp.send_psn)?;
        qp.echo = settings.flag("echo")?;
        config.cm_port = settings.number("cm_port")?;
        config.addresses.extend(settings.parsed::<std::net::IpAddr>("ip")?);
        config.mac = settings.mac("mac")?;
        let has_own_qp = config.cm_port.is_none() || settings.number::<u32>("qp")?.is_some();
        settings.finish()?;
        (config.qp, config.cm_qp, config.region) = (has_own_qp.then_some(qp), qp, region);
        Ok(IbrawModel::new(Role::Responder(Peer::new(config)?.into())))
    })
}

/// Makes a requester from settings such as `qp=0x22 peer_qp=0x11 psn=5 ack_timeout=20us`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_requester_new(settings: *const c_char) -> *mut IbrawModel {
    new_handle(|| {
        // SAFETY: the header's rules.
        let mut settings = Settings::parse(unsafe { text(settings) }?)?;
        let (mut qp, region) = qp_and_region(&mut settings, Access::NONE)?;
        settings.set("psn", &mut qp.send_psn)?;
        settings.set("peer_psn", &mut qp.expected_psn)?;
        settings.set("window", &mut qp.window)?;
        settings.set("reads", &mut qp.outstanding_reads)?;
        let wires = [Wire::Roce2, Wire::Roce1, Wire::Ib].map(|wire| (wire.name(), wire));
        let wire = settings.get("wire", |word| choose(wires, word))?;
        let mut path = Path::new(wire.unwrap_or(Wire::Roce2), &Route::default());
        (path.local_mac, path.remote_mac) = (settings.mac("mac")?, settings.mac("peer_mac")?);
        (path.local_ip, path.remote_ip) = (settings.parsed("ip")?, settings.parsed("peer_ip")?);
        (path.local_lid, path.remote_lid) = (settings.number("lid")?, settings.number("peer_lid")?);
        path.vlan = settings.number("vlan")?;
        settings.finish()?;
        let mut config = RequesterConfig::default();
        config.region = region;
        let mut requester = Requester::new(config)?;
        requester.add_qp(path, qp)?;
        Ok(IbrawModel::new(Role::Requester(requester.into(), qp.qpn)))
    })
}

/// Gives the model a frame that has arrived. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_receive(
    model: *mut IbrawModel,
    now_ns: u64,
    link: c_int,
    frame: *const u8,
    length: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (model, frame) = unsafe { (handle(model)?, record(link, frame, length)?) };
        check_unread(model.outgoing.len(), "frames")?;
        let (now, mut out) = (model.set_time(now_ns)?, Batch::new());
        model.participant().receive(now, frame.at(now), &mut out);
        model.outgoing.extend(out.iter());
        Ok(0)
    })
}

/// Runs the model's timers, takes the next frame that it sends, and returns its length, or IBRAW_NONE.
/// A frame that does not fit is an error, and stays the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_next(
    model: *mut IbrawModel,
    now_ns: u64,
    buffer: *mut u8,
    capacity: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let model = unsafe { handle(model) }?;
        let (now, mut out) = (model.set_time(now_ns)?, Batch::new());
        if model.outgoing.len() == 0 {
            model.participant().advance(now, &mut out);
            model.outgoing.extend(out.iter());
        }
        // SAFETY: the header's rules.
        model.outgoing.pop(|frame| unsafe { give(frame.bytes, buffer, capacity) })
    })
}

/// When `ibraw_model_next` next has something to do. Returns 0, or IBRAW_NONE if only a frame or a
/// request can change that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_deadline(model: *mut IbrawModel, time_ns: *mut u64) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let model = unsafe { handle(model) }?;
        let at_once = (model.outgoing.len() > 0).then_some(model.now);
        let Some(time) = at_once.or(model.participant().deadline()) else { return Ok(IBRAW_NONE) };
        // SAFETY: the header's rules.
        unsafe { store(time_ns, time.max(model.now).0) };
        Ok(0)
    })
}

/// Copies bytes out of the model's memory, whose offsets start at 0. Returns `length`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_read(
    model: *mut IbrawModel,
    offset: u64,
    buffer: *mut u8,
    length: c_int,
) -> c_int {
    // SAFETY: the header's rules.
    status(|| unsafe { give(handle(model)?.memory(offset, length)?, buffer, length) })
}

/// Copies bytes into the model's memory. Returns `length`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_write(
    model: *mut IbrawModel,
    offset: u64,
    data: *const u8,
    length: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (model, data) = unsafe { (handle(model)?, bytes(data, length)?) };
        model.memory(offset, length)?.copy_from_slice(data);
        Ok(length)
    })
}

/// Posts a request such as `op=write offset=0 len=64 va=0x1000 rkey=7 id=1`, whose data is at `offset`
/// in the requester's memory. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_requester_post(
    model: *mut IbrawModel,
    request: *const c_char,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (model, request) = unsafe { (handle(model)?, text(request)?) };
        let (requester, qpn) = model.requester()?;
        requester.post(qpn, work_request(Settings::parse(request)?)?)?;
        Ok(0)
    })
}

fn work_request(mut words: Settings<'_>) -> Result<WorkRequest> {
    fn local(words: &mut Settings<'_>) -> Result<Range<usize>> {
        let range = span(words.number("offset")?.unwrap_or(0), words.required("len")?);
        Ok(range.ok_or("the buffer is not within the requester's memory")?)
    }
    fn remote(words: &mut Settings<'_>) -> Result<(u64, u32)> {
        Ok((words.required("va")?, words.required("rkey")?))
    }
    let request = match words.parsed::<String>("op")?.unwrap_or_default().to_lowercase().as_str() {
        "send" => WorkRequest::send(local(&mut words)?),
        operation @ ("write" | "read") => {
            let (va, rkey) = remote(&mut words)?;
            let make = if operation == "read" { WorkRequest::read } else { WorkRequest::write };
            make(local(&mut words)?, va, rkey)
        }
        "fetch-add" => {
            let (va, rkey) = remote(&mut words)?;
            WorkRequest::fetch_add(va, rkey, words.required("add")?)
        }
        "cmp-swap" => {
            let (va, rkey) = remote(&mut words)?;
            WorkRequest::cmp_swap(va, rkey, words.required("compare")?, words.required("swap")?)
        }
        _ => return Err("give op=send, write, read, fetch-add or cmp-swap".into()),
    };
    let request = words.number("id")?.into_iter().fold(request, WorkRequest::id);
    let request = words.number("imm")?.into_iter().fold(request, WorkRequest::immediate);
    let request = words.number("invalidate")?.into_iter().fold(request, WorkRequest::invalidate);
    let request = if words.flag("solicited")? { request.solicited() } else { request };
    let request = if words.flag("fence")? { request.fenced() } else { request };
    words.finish()?;
    Ok(request)
}

/// Takes the oldest completion of a posted request. Returns 1 for success, 0 for failure, and
/// IBRAW_NONE if there is none. `original` gets what an atomic found, and `outcome` the status in
/// words. Messages that the peer sent are passed over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_requester_completion(
    model: *mut IbrawModel,
    id: *mut u64,
    original: *mut u64,
    outcome: *mut *const c_char,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        with_texts([outcome], || {
            let (requester, _) = handle(model)?.requester()?;
            let mut completions = std::iter::from_fn(|| requester.next_completion());
            Ok(completions.find(|done| !done.incoming).map(|done| {
                store(id, done.id);
                store(original, done.original.unwrap_or(0));
                ((done.status == Status::Success).into(), [done.status.to_string()])
            }))
        })
    }
}

/// Frees a model, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_model_free(model: *mut IbrawModel) {
    // SAFETY: the header's rules.
    unsafe { free(model) }
}
