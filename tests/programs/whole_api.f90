! A test program that uses all of gpuprof's Fortran module. It records scopes,
! counters, marks and steps, as whole_api.c does through the C interface.
program whole_api
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use gpuprof
  implicit none

  type(gpuprof_scope) :: range
  character(80) :: message = "untouched"
  character(20) :: padded = "dynamic"
  integer :: status, i

  call gpuprof_start(options=["bufer=1M"], stat=status, errmsg=message)
  if (status /= GPUPROF_BAD_OPTION .or. index(message, "bufer") == 0) error stop 1
  call gpuprof_set_thread_name("main")
  call gpuprof_start("run.gpuprof ", [character(20) :: "buffer=2M", "overwrite=on"], status)
  if (status /= GPUPROF_OK) error stop 2

  call range%begin("range")
  do i = 0, 2
    call forward()
    call gpuprof_counter("loss", 1/real(2**i, real32))
    call gpuprof_counter("step", int(i, int64))
    call gpuprof_mark("checkpoint")
    call gpuprof_step()
  end do
  call range%end()
  call range%end()

  call gpuprof_flush()
  call gpuprof_snapshot("snapshot.gpuprof", status)
  if (status /= GPUPROF_OK) error stop 3
  if (index(gpuprof_output_path(), "snapshot.gpuprof") == 0) error stop 4
  call gpuprof_stop()
  call with_arguments()
  print "(a)", "ran to the end, with a trace"

contains

  subroutine with_arguments()
    type(gpuprof_session) :: session
    type(gpuprof_scope) :: solve, batch
    type(gpuprof_total), allocatable :: totals(:)

    call session%begin("arguments.gpuprof")
    call gpuprof_set_metadata("deck", "sedov.in ")
    call solve%begin("solve", args=[gpuprof_arg("n", 3), gpuprof_arg("x", 0.5), &
                                    gpuprof_arg("s", "cg "), gpuprof_arg("bytes", 8_int64)], &
                     file="solver.f90", line=12)
    call batch%begin("too fine", domain="library", level=2)
    call batch%begin("batch", 2.5_real64, requests=[7_int64, 8_int64], domain="library")
    call gpuprof_mark("visit", args=[gpuprof_arg("request", 7)])
    call batch%end()
    call solve%end()
    call gpuprof_totals(totals)
    if (count([(totals(i)%domain == "library", i=1, size(totals))]) /= 1) error stop 5
  end subroutine

  subroutine forward()
    type(gpuprof_scope) :: whole, part

    call whole%begin("forward")
    call part%begin(padded)
    call part%begin("Layer")
    call part%begin("layer", i)
    call part%begin("scaled", i/2.0_real64)
  end subroutine
end program
