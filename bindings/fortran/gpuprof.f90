! The Fortran 2008 interface of gpuprof, a thin layer over the C API in gpuprof.h. See
! docs/fortran.md. Trailing blanks in string arguments are ignored.
module gpuprof
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  implicit none
  private

  public :: gpuprof_start, gpuprof_stop, gpuprof_flush, gpuprof_snapshot, gpuprof_output_path
  public :: gpuprof_counter, gpuprof_mark, gpuprof_step, gpuprof_set_thread_name
  public :: gpuprof_arg, gpuprof_set_metadata, gpuprof_totals

  ! The values of the `stat` arguments.
  integer, parameter, public :: GPUPROF_OK = 0, GPUPROF_BAD_OPTION = 1, &
                                GPUPROF_WRONG_STATE = 2, GPUPROF_SYSTEM_ERROR = 3

  ! A timed region. It ends at `end`, at the next `begin`, or when the variable goes out of
  ! scope.
  type, public :: gpuprof_scope
    private
    integer(c_int64_t) :: span = 0
  contains
    procedure :: begin => begin_scope
    procedure :: end => end_scope
    final :: finalize_scope
  end type

  ! Records from `begin` until `end`, or until the variable goes out of scope. Sessions may
  ! overlap; see gpuprof_session_begin in gpuprof.h.
  type, public :: gpuprof_session
    private
    integer(c_int64_t) :: handle = 0
  contains
    procedure :: begin => begin_session
    procedure :: end => end_session
    final :: finalize_session
  end type

  ! A named argument, which the function gpuprof_arg makes. The strings have fixed lengths,
  ! because gfortran leaks allocatable components in an array constructor. Each is one byte
  ! over libgpuprof's limit, so that it counts a longer string as shortened.
  type, public :: gpuprof_argument
    private
    character(66, c_char) :: key = c_null_char
    character(513, c_char) :: text
    integer(c_int32_t) :: value_type = 0, length = 0
    integer(c_int64_t) :: bits = 0
  end type

  ! The scopes of one name that have ended so far, in all threads.
  type, public :: gpuprof_total
    character(:), allocatable :: name, domain
    integer(int64) :: count = 0, total_ns = 0
  end type

  ! The types c_NAME mirror the structs gpuprof_NAME in gpuprof.h.
  integer(c_int32_t), parameter :: INTEGER_TYPE = 0, REAL_TYPE = 1, TEXT_TYPE = 2, LIST_TYPE = 3

  type, bind(c) :: c_arg
    type(c_ptr) :: key
    integer(c_int32_t) :: value_type, length
    integer(c_int64_t) :: bits
  end type

  type, bind(c) :: c_event
    type(c_ptr) :: name
    integer(c_size_t) :: length
    type(c_ptr) :: args
    integer(c_size_t) :: arg_count
    type(c_ptr) :: domain = c_null_ptr, file = c_null_ptr
    integer(c_int32_t) :: line = 0, level = 0
  end type

  type, bind(c) :: c_total
    type(c_ptr) :: name, domain
    integer(c_int64_t) :: count, total_ns
  end type

  type, bind(c) :: c_status
    integer(c_int32_t) :: code
    character(kind=c_char) :: message(1020)
  end type

  type, bind(c) :: c_option
    type(c_ptr) :: name, value
  end type

  type, bind(c) :: c_number
    integer(c_int32_t) :: is_real = 0
    integer(c_int64_t) :: int_value = 0
    real(c_double) :: real_value = 0
  end type

  type :: c_string
    character(len=:, kind=c_char), allocatable :: text
  end type

  interface
    type(c_status) function c_start(options, count) bind(c, name="gpuprof_start")
      import
      type(c_option), intent(in) :: options(*)
      integer(c_size_t), value :: count
    end function

    type(c_status) function c_session_begin(options, count, session) &
      bind(c, name="gpuprof_session_begin")
      import
      type(c_option), intent(in) :: options(*)
      integer(c_size_t), value :: count
      integer(c_int64_t), intent(out) :: session
    end function

    type(c_status) function c_session_end(session) bind(c, name="gpuprof_session_end")
      import
      integer(c_int64_t), value :: session
    end function

    type(c_status) function c_set_metadata(key, text) bind(c, name="gpuprof_set_metadata")
      import
      character(kind=c_char), intent(in) :: key(*), text(*)
    end function

    integer(c_size_t) function c_totals(totals, capacity) bind(c, name="gpuprof_totals")
      import
      type(c_total), intent(out) :: totals(*)
      integer(c_size_t), value :: capacity
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function

    integer(c_int64_t) function c_span_begin_event(event) bind(c, name="gpuprof_span_begin_event")
      import
      type(c_event), intent(in) :: event
    end function

    subroutine c_mark_event(event) bind(c, name="gpuprof_mark_event")
      import
      type(c_event), intent(in) :: event
    end subroutine

    type(c_status) function c_stop() bind(c, name="gpuprof_stop")
      import
    end function

    type(c_status) function c_flush() bind(c, name="gpuprof_flush")
      import
    end function

    type(c_status) function c_snapshot(path) bind(c, name="gpuprof_snapshot")
      import
      character(kind=c_char), intent(in) :: path(*)
    end function

    integer(c_size_t) function c_output_path(path, size) bind(c, name="gpuprof_output_path")
      import
      character(kind=c_char), intent(out) :: path(*)
      integer(c_size_t), value :: size
    end function

    integer(c_int64_t) function c_span_begin(name, length, number) &
      bind(c, name="gpuprof_span_begin")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
      type(c_ptr), value :: number
    end function

    subroutine c_span_end(span) bind(c, name="gpuprof_span_end")
      import
      integer(c_int64_t), value :: span
    end subroutine

    subroutine c_counter(name, length, sample) bind(c, name="gpuprof_counter_dynamic")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
      real(c_double), value :: sample
    end subroutine

    subroutine c_set_thread_name(name, length) bind(c, name="gpuprof_set_thread_name")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine

    ! Records the boundary between two iterations.
    subroutine gpuprof_step() bind(c, name="gpuprof_step")
    end subroutine
  end interface

  ! Records one sample of a value that changes over time.
  interface gpuprof_counter
    module procedure counter_real64, counter_real32, counter_int64, counter_int32
  end interface

  ! Makes a named argument. The keys "bytes", "items", "flops", "fp32_flops" and
  ! "fp64_flops" declare work, and "request" gives the id of a request.
  interface gpuprof_arg
    module procedure arg_int32, arg_int64, arg_real32, arg_real64, arg_text
  end interface

contains

  ! Starts recording. Each option has the form NAME=VALUE, as in "buffer=16M". If starting
  ! fails, the program continues without being recorded.
  subroutine gpuprof_start(output, options, stat, errmsg)
    character(*), intent(in), optional :: output, options(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_status(start_with(output, options), stat, errmsg)
  end subroutine

  ! Like gpuprof_start, except that it joins a recording that is in progress.
  subroutine begin_session(session, output, options, stat, errmsg)
    class(gpuprof_session), intent(inout) :: session
    character(*), intent(in), optional :: output, options(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call session%end()
    call set_status(start_with(output, options, session%handle), stat, errmsg)
  end subroutine

  subroutine end_session(session)
    class(gpuprof_session), intent(inout) :: session

    if (session%handle /= 0) call set_status(c_session_end(session%handle))
    session%handle = 0
  end subroutine

  impure elemental subroutine finalize_session(session)
    type(gpuprof_session), intent(inout) :: session

    call session%end()
  end subroutine

  ! Begins a session if `handle` is present, and otherwise starts recording.
  type(c_status) function start_with(output, options, handle) result(status)
    character(*), intent(in), optional :: output, options(:)
    integer(c_int64_t), intent(out), optional :: handle
    type(c_string), allocatable, target :: strings(:)
    type(c_option), allocatable :: pairs(:)
    integer :: count, i, equals

    count = 0
    if (present(options)) count = size(options)
    allocate (strings(2*(count + 1)), pairs(count + 1))
    do i = 1, count
      equals = index(options(i)//"=", "=")
      call set_option(i, options(i) (:equals - 1), options(i) (equals + 1:))
    end do
    if (present(output)) then
      count = count + 1
      call set_option(count, "output", output)
    end if
    if (present(handle)) then
      status = c_session_begin(pairs, int(count, c_size_t), handle)
    else
      status = c_start(pairs, int(count, c_size_t))
    end if
  contains
    ! Stores option `slot` as C strings that stay valid until c_start returns.
    subroutine set_option(slot, name, value)
      integer, intent(in) :: slot
      character(*), intent(in) :: name, value

      strings(2*slot - 1)%text = trim(name)//c_null_char
      strings(2*slot)%text = trim(value)//c_null_char
      pairs(slot) = c_option(c_loc(strings(2*slot - 1)%text), c_loc(strings(2*slot)%text))
    end subroutine
  end function

  ! Stops recording, and returns once everything is written. Does nothing if not recording.
  subroutine gpuprof_stop(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_status(c_stop(), stat, errmsg)
  end subroutine

  ! Returns once everything recorded so far is written.
  subroutine gpuprof_flush(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_status(c_flush(), stat, errmsg)
  end subroutine

  ! Saves the trace so far, or the contents of the ring buffer, as a new file.
  subroutine gpuprof_snapshot(path, stat, errmsg)
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_status(c_snapshot(trim(path)//c_null_char), stat, errmsg)
  end subroutine

  ! Returns the path of the latest trace or snapshot, or an empty string if there is none.
  function gpuprof_output_path() result(path)
    character(:), allocatable :: path
    character(4096) :: buffer
    integer(c_size_t) :: length

    length = c_output_path(buffer, len(buffer, c_size_t))
    path = buffer(:length)
  end function

  ! Begins the scope. `number` is stored with it, and may be an integer of 8 to 64 bits, a
  ! real32 or a real64. `requests` has the ids of a batch. `level` goes with `domain`, and
  ! `line` with `file`.
  subroutine begin_scope(scope, name, number, args, requests, domain, level, file, line)
    class(gpuprof_scope), intent(inout) :: scope
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number
    type(gpuprof_argument), intent(in), optional :: args(:)
    integer(int64), intent(in), optional :: requests(:)
    character(*), intent(in), optional :: domain, file
    integer, intent(in), optional :: level, line
    type(c_number), target :: converted
    type(c_ptr) :: number_ptr

    call scope%end()
    number_ptr = c_null_ptr
    if (present(number)) then
      number_ptr = c_loc(converted)
      select type (number)
      type is (integer(int8)); converted%int_value = number
      type is (integer(int16)); converted%int_value = number
      type is (integer(int32)); converted%int_value = number
      type is (integer(int64)); converted%int_value = number
      type is (real(real32)); converted = c_number(1, 0, real(number, c_double))
      type is (real(real64)); converted = c_number(1, 0, number)
      class default; number_ptr = c_null_ptr
      end select
    end if
    if (present(args) .or. present(requests) .or. present(domain) .or. present(file)) then
      call record(name, number_ptr, args, requests, domain, level, file, line, scope%span)
    else
      scope%span = c_span_begin(name, len_trim(name, c_size_t), number_ptr)
    end if
  end subroutine

  ! Begins a span if `span` is present, and otherwise records a mark.
  subroutine record(name, number_ptr, args, requests, domain, level, file, line, span)
    character(*), intent(in), target :: name
    type(c_ptr), intent(in) :: number_ptr
    type(gpuprof_argument), intent(in), optional, target :: args(:)
    integer(int64), intent(in), optional :: requests(:)
    character(*), intent(in), optional :: domain, file
    integer, intent(in), optional :: level, line
    integer(c_int64_t), intent(out), optional :: span
    character(9, c_char), target, save :: batch_key = "requests"//c_null_char
    character(6, c_char), target, save :: number_key = "value"//c_null_char
    character(:, c_char), allocatable, target :: c_domain, c_file
    integer(c_int64_t), allocatable, target :: ids(:)
    ! Room for more than libgpuprof's limit of 8, so that it counts the loss.
    type(c_arg), target :: c_args(11)
    type(c_number), pointer :: number
    type(c_event) :: event
    integer :: count, i

    count = 0
    if (present(args)) count = min(size(args), size(c_args) - 2)
    do i = 1, count
      c_args(i) = c_arg(c_loc(args(i)%key), args(i)%value_type, args(i)%length, args(i)%bits)
      if (args(i)%value_type == TEXT_TYPE) c_args(i)%bits = address(c_loc(args(i)%text))
    end do
    if (present(requests)) then
      count = count + 1
      c_args(count) = c_arg(c_loc(batch_key), LIST_TYPE, size(requests), 0)
      allocate (ids, source=requests)
      if (size(ids) > 0) c_args(count)%bits = address(c_loc(ids))
    end if
    if (c_associated(number_ptr)) then
      call c_f_pointer(number_ptr, number)
      count = count + 1
      c_args(count) = c_arg(c_loc(number_key), number%is_real, 0, number%int_value)
      if (number%is_real /= 0) c_args(count)%bits = transfer(number%real_value, 0_c_int64_t)
    end if
    event = c_event(c_loc(name), len_trim(name, c_size_t), c_loc(c_args), count)
    if (present(domain)) then
      c_domain = trim(domain)//c_null_char
      event%domain = c_loc(c_domain)
    end if
    if (present(file)) then
      c_file = trim(file)//c_null_char
      event%file = c_loc(c_file)
    end if
    if (present(level)) event%level = level
    if (present(line)) event%line = line
    if (present(span)) then
      span = c_span_begin_event(event)
    else
      call c_mark_event(event)
    end if
  end subroutine

  integer(c_int64_t) function address(pointer)
    type(c_ptr), intent(in) :: pointer

    address = transfer(pointer, address)
  end function

  type(gpuprof_argument) function arg_int64(key, value) result(arg)
    character(*), intent(in) :: key
    integer(int64), intent(in) :: value
    integer :: length

    length = min(len_trim(key), len(arg%key) - 1)
    arg%key(:length) = key
    arg%key(length + 1:length + 1) = c_null_char
    arg%bits = value
  end function

  type(gpuprof_argument) function arg_int32(key, value) result(arg)
    character(*), intent(in) :: key
    integer(int32), intent(in) :: value

    arg = arg_int64(key, int(value, int64))
  end function

  type(gpuprof_argument) function arg_real64(key, value) result(arg)
    character(*), intent(in) :: key
    real(real64), intent(in) :: value

    arg = arg_int64(key, transfer(value, 0_int64))
    arg%value_type = REAL_TYPE
  end function

  type(gpuprof_argument) function arg_real32(key, value) result(arg)
    character(*), intent(in) :: key
    real(real32), intent(in) :: value

    arg = arg_real64(key, real(value, real64))
  end function

  type(gpuprof_argument) function arg_text(key, value) result(arg)
    character(*), intent(in) :: key, value

    arg = arg_int64(key, 0_int64)
    arg%value_type = TEXT_TYPE
    arg%length = min(len_trim(value), len(arg%text))
    arg%text(:arg%length) = value
  end function

  ! Describes the run, as in gpuprof_set_metadata("deck", "sedov.in").
  subroutine gpuprof_set_metadata(key, value, stat, errmsg)
    character(*), intent(in) :: key, value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_status(c_set_metadata(trim(key)//c_null_char, trim(value)//c_null_char), stat, errmsg)
  end subroutine

  ! Reads the totals of this process, largest total time first.
  subroutine gpuprof_totals(totals)
    type(gpuprof_total), allocatable, intent(out) :: totals(:)
    type(c_total), allocatable :: rows(:)
    integer(c_size_t) :: count, i

    count = 64
    do
      allocate (rows(count))
      count = c_totals(rows, count)
      if (count <= size(rows)) exit
      deallocate (rows)
    end do
    allocate (totals(count))
    do i = 1, count
      call copy_string(rows(i)%name, totals(i)%name)
      call copy_string(rows(i)%domain, totals(i)%domain)
      totals(i)%count = rows(i)%count
      totals(i)%total_ns = rows(i)%total_ns
    end do
  end subroutine

  subroutine copy_string(from, to)
    type(c_ptr), intent(in) :: from
    character(:), allocatable, intent(out) :: to
    character(kind=c_char), pointer :: characters(:)

    call c_f_pointer(from, characters, [c_strlen(from)])
    allocate (character(size(characters)) :: to)
    if (len(to) > 0) to = transfer(characters, to)
  end subroutine

  subroutine end_scope(scope)
    class(gpuprof_scope), intent(inout) :: scope

    if (scope%span /= 0) call c_span_end(scope%span)
    scope%span = 0
  end subroutine

  impure elemental subroutine finalize_scope(scope)
    type(gpuprof_scope), intent(inout) :: scope

    call scope%end()
  end subroutine

  subroutine counter_real64(name, value)
    character(*), intent(in) :: name
    real(real64), intent(in) :: value

    call c_counter(name, len_trim(name, c_size_t), value)
  end subroutine

  subroutine counter_real32(name, value)
    character(*), intent(in) :: name
    real(real32), intent(in) :: value

    call counter_real64(name, real(value, real64))
  end subroutine

  subroutine counter_int64(name, value)
    character(*), intent(in) :: name
    integer(int64), intent(in) :: value

    call counter_real64(name, real(value, real64))
  end subroutine

  subroutine counter_int32(name, value)
    character(*), intent(in) :: name
    integer(int32), intent(in) :: value

    call counter_real64(name, real(value, real64))
  end subroutine

  ! Records an instant event. The optional arguments are those of a scope.
  subroutine gpuprof_mark(name, args, requests, domain, level, file, line)
    character(*), intent(in) :: name
    type(gpuprof_argument), intent(in), optional :: args(:)
    integer(int64), intent(in), optional :: requests(:)
    character(*), intent(in), optional :: domain, file
    integer, intent(in), optional :: level, line

    call record(name, c_null_ptr, args, requests, domain, level, file, line)
  end subroutine

  ! Names the calling thread in traces. May be called before gpuprof_start.
  subroutine gpuprof_set_thread_name(name)
    character(*), intent(in) :: name

    call c_set_thread_name(name, len_trim(name, c_size_t))
  end subroutine

  ! Copies a C status to the optional arguments. As in Fortran's own statements, `errmsg`
  ! changes only on a failure.
  subroutine set_status(status, stat, errmsg)
    type(c_status), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: i

    if (present(stat)) stat = status%code
    if (.not. present(errmsg) .or. status%code == GPUPROF_OK) return
    errmsg = ""
    do i = 1, min(len(errmsg), size(status%message))
      if (status%message(i) == c_null_char) exit
      errmsg(i:i) = status%message(i)
    end do
  end subroutine
end module
