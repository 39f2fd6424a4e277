! The Fortran 2008 interface of gpuprof, a thin layer over the C API in gpuprof.h. See
! docs/fortran.md. Trailing blanks in string arguments are ignored.
module gpuprof
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  implicit none
  private

  public :: gpuprof_start, gpuprof_stop, gpuprof_flush, gpuprof_snapshot, gpuprof_output_path
  public :: gpuprof_counter, gpuprof_mark, gpuprof_step, gpuprof_set_thread_name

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

  ! The next three types mirror gpuprof_status, gpuprof_option and gpuprof_number in
  ! gpuprof.h.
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

    subroutine c_mark(name, length) bind(c, name="gpuprof_mark_dynamic")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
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

contains

  ! Starts recording. Each option has the form NAME=VALUE, as in "buffer=16M". If starting
  ! fails, the program continues without being recorded.
  subroutine gpuprof_start(output, options, stat, errmsg)
    character(*), intent(in), optional :: output, options(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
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
    call set_status(c_start(pairs, int(count, c_size_t)), stat, errmsg)
  contains
    ! Stores option `slot` as C strings that stay valid until c_start returns.
    subroutine set_option(slot, name, value)
      integer, intent(in) :: slot
      character(*), intent(in) :: name, value

      strings(2*slot - 1)%text = trim(name)//c_null_char
      strings(2*slot)%text = trim(value)//c_null_char
      pairs(slot) = c_option(c_loc(strings(2*slot - 1)%text), c_loc(strings(2*slot)%text))
    end subroutine
  end subroutine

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
  ! real32 or a real64.
  subroutine begin_scope(scope, name, number)
    class(gpuprof_scope), intent(inout) :: scope
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number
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
    scope%span = c_span_begin(name, len_trim(name, c_size_t), number_ptr)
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

  ! Records an instant event.
  subroutine gpuprof_mark(name)
    character(*), intent(in) :: name

    call c_mark(name, len_trim(name, c_size_t))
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
