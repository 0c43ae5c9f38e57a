"""The record: one file of a fixed size, which all threads and processes of a program share.

Equal events are counted in one entry. A `device`, `kernel`, `source` or `misuse` is the number of such an
entry, or 0. A `call` is its index in api.CALLS. Times are those of a clock that counts events.
"""

from clprobe.program.recorder.api import MOST_PARAMETERS
from clprobe.program.recorder.structs import SIGNED, TEXT, WORD, array, chars, record_of, room, table

ENTRY = record_of("Entry", is_ready=WORD, key=WORD, count=WORD, time=WORD)  # the time of the last one

HELD = record_of("Held", buffers=WORD, bytes=WORD, released=WORD, untracked=WORD)  # images and SVM count too
PROCESS = record_of(
    "Process",
    pid=WORD,
    order=WORD,  # a later program of the same process has a higher one
    has_ended=WORD,  # through exit()
    uses_opencl=WORD,
    has_driver=WORD,
    is_fork=WORD,
    is_fork_after_start=WORD,  # its parent had a driver
    has_forked=WORD,
    held=HELD,
    work_time=WORD,  # of its last call that did work
    questions=WORD,  # how many things it has asked of devices
    open_user_events=SIGNED,
    has_cancelled=WORD,  # it has given a user event an error
    name=chars(1024),
    log_is_full=WORD,
    log_used=WORD,
    log=chars(96 << 10),  # its libraries: four texts for each event. libraries.c lists the events
)
DEVICE = record_of(
    "Device",
    entry=ENTRY,
    name=TEXT,
    platform=TEXT,
    library=TEXT,
    version=TEXT,
    c_version=TEXT,
    extensions=TEXT,
    type=WORD,
    max_work_group_size=WORD,
    max_work_item_sizes=array(WORD, 3),
    max_buffer_size=WORD,
    memory=WORD,
    local_memory=WORD,
    alignment_bits=WORD,
    is_integrated=WORD,
    double_config=WORD,
    svm=WORD,
    has_non_uniform_groups=WORD,
    has_images=WORD,
    max_image_size=array(WORD, 2),
    max_volume_size=array(WORD, 3),
    max_image_layers=WORD,
    max_image_buffer_size=WORD,
    # What the program did with it.
    is_opened=WORD,
    largest_buffer=WORD,
    buffer_time=WORD,
    kernel_time=WORD,
)
REQUEST = record_of("Request", entry=ENTRY, platform=TEXT, type=WORD, is_found=WORD, turn=WORD)
QUESTION = record_of(
    "Question", entry=ENTRY, pid=WORD, call=WORD, code=WORD, status=SIGNED, room=WORD, device=WORD, turn=WORD
)
SOURCE = record_of("Source", entry=ENTRY, text=TEXT)
BUILD = record_of(
    "Build",
    entry=ENTRY,
    job=WORD,  # the same for the start of a build and for each way in which it has ended
    has_ended=WORD,
    status=SIGNED,
    device=WORD,
    source=WORD,
    source_key=WORD,
    pid=WORD,
    nanoseconds=WORD,
    options=TEXT,
    log=TEXT,
    folder=TEXT,
)
KERNEL = record_of(
    "Kernel", entry=ENTRY, name=TEXT, device=WORD, launches=WORD, queue=WORD, largest_group=WORD
)
MISUSE = record_of(
    "Misuse",  # of an object that was released
    entry=ENTRY,
    call=WORD,
    kind=WORD,
    size=WORD,
    kernel=TEXT,
    is_kernel_argument=WORD,
    kernel_argument=WORD,
    argument_count=WORD,
    is_certain=WORD,
)
ARGUMENT = record_of(
    "Argument",
    value=WORD,
    target=array(WORD, 7),  # what it points to, if its type says what that is
    kind=WORD,  # of its object; 0 for none that is known
    size=WORD,
    shape=array(WORD, 3),
)
FAILURE = record_of(
    "Failure",
    entry=ENTRY,
    call=WORD,
    status=SIGNED,
    device=WORD,
    pid=WORD,
    is_corrected=WORD,  # the same argument was then set well
    misuse=WORD,
    arguments=array(ARGUMENT, MOST_PARAMETERS),
    held=HELD,
    has_cancelled=WORD,
    kernel=TEXT,
    argument_count=WORD,
    unset_arguments=WORD,
    first_unset=WORD,
    kernel_limit=WORD,
    local_memory=WORD,
    required_size=array(WORD, 3),
)
ONGOING = record_of("Ongoing", pid=WORD, call=WORD, kernel=WORD, misuse=WORD, since=WORD)
QUEUE = record_of("Queue", done_until=WORD, awaited_queue=WORD, awaited_time=WORD)
HEADER = record_of("Header", entry=ENTRY, job=WORD, name=TEXT, text=TEXT)  # that a build was given in memory
# Of one build.
VARIANT = record_of("Variant", entry=ENTRY, name=TEXT, launches=WORD, saved=WORD, obstacle=WORD)

# Why a launch was not saved, in words that follow "as".
OBSTACLES = {
    "none": "",
    "no_source": "it was built from a binary, or linked from several parts",
    "foreign_argument": "it takes shared virtual memory, a pipe or an extension's object",
    "too_large": "its memory is too large",
    "budget": "the room or the time for saving was used up",
    "waiting": "it waited for other work",
    "unreadable": "its memory could not be copied",
}
MOST_ARGUMENTS = 156  # so that a kernel's details fill one page

# Launch N is saved in a file of that name. The bytes of its argument I are in N.I.before and, if they
# have changed, in N.I.after.
SAVED_ARGUMENT = record_of(
    "SavedArgument",
    kind=WORD,  # of its object, or 0
    size=WORD,
    has_bytes=WORD,  # else it is null or a sampler, or an earlier argument has its object
    handle=WORD,
    root=WORD,  # the same for a buffer and its sub-buffers
    offset=WORD,
    flags=WORD,
    is_unwritten=WORD,
    image_type=WORD,
    image_format=WORD,
    shape=array(WORD, 3),
    sampler=array(WORD, 3),
    digest=WORD,
)
SAVED = record_of(
    "Saved",
    number=WORD,
    turn=WORD,  # among the launches of its variant
    has_ended=WORD,
    status=SIGNED,
    has_result=WORD,  # and no other thread did any work meanwhile
    job=WORD,
    device=WORD,
    name=chars(256),
    dimensions=WORD,
    offset=array(WORD, 3),
    items=array(WORD, 3),
    group=array(WORD, 3),
    argument_count=WORD,
    arguments=array(SAVED_ARGUMENT, MOST_ARGUMENTS),
)

RECORD = record_of(
    "Record",
    # clprobe sets these, for reruns.
    switches_optimiser_off=WORD,
    forced_variables=chars(32 << 10),  # NAME=VALUE, or NAME to remove it; each ends with a 0 byte
    # And these, to have launches saved.
    save_folder=chars(1024),
    bytes_allowed=WORD,
    nanoseconds_allowed=WORD,
    # The recorder sets the rest.
    saved_launches=WORD,
    saved_bytes=WORD,
    saving_nanoseconds=WORD,
    drivers=WORD,
    lost=WORD,  # events for which there was no room
    forgotten_processes=WORD,  # that had ended, and had not used OpenCL
    stepped_aside_for=chars(64),
    process_count=WORD,
    time=WORD,
    text_used=WORD,
    queues=array(QUEUE, 256),
    ongoing=table(ONGOING, 128),
    devices=table(DEVICE, 128),
    requests=table(REQUEST, 256),
    questions=table(QUESTION, 1024),
    sources=table(SOURCE, 2048),
    builds=table(BUILD, 4096),
    failed_builds=table(BUILD, 512),  # apart, so that they find room after any number of good ones
    kernels=table(KERNEL, 4096),
    headers=table(HEADER, 1024),
    variants=table(VARIANT, 4096),
    misuses=table(MISUSE, 128),
    failures=table(FAILURE, 256),
    processes=table(PROCESS, 128),
    text=room(16 << 20),
)
