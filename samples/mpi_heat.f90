! Simulates heat diffusion along a rod, with one segment per rank, to show
! gpuprof's Fortran module with MPI.
!
!   mpirun -n 4 ./mpi_heat && gpuprof stats heat.gpuprof
program mpi_heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use gpuprof
  implicit none

  integer, parameter :: cells = 200000, steps = 50
  real(real64), allocatable :: heat(:)
  real(real64) :: total
  integer :: rank, ranks, step

  call gpuprof_start("heat.gpuprof")
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  allocate (heat(0:cells + 1), source=0.0_real64)
  if (rank == 0) heat(cells) = 1000

  call gpuprof_step()
  do step = 1, steps
    call exchange_ends()
    block
      type(gpuprof_scope) :: scope
      call scope%begin("diffuse", args=[gpuprof_arg("flops", 4*cells)])
      heat(1:cells) = (heat(0:cells - 1) + 2*heat(1:cells) + heat(2:cells + 1))/4
    end block
    call gpuprof_counter("hottest", maxval(heat(1:cells)))
    call gpuprof_step()
  end do

  call MPI_Reduce(sum(heat(1:cells)), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) print "(a, f0.3)", "Heat in the rod: ", total
  call MPI_Finalize()
  call gpuprof_stop()

contains

  ! Exchanges the halo cells. The boundaries are periodic, so no heat is lost.
  subroutine exchange_ends()
    type(gpuprof_scope) :: scope
    integer :: left, right

    call scope%begin("exchange")
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    call MPI_Sendrecv(heat(cells), 1, MPI_DOUBLE_PRECISION, right, 0, heat(0), 1, &
                      MPI_DOUBLE_PRECISION, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(heat(1), 1, MPI_DOUBLE_PRECISION, left, 1, heat(cells + 1), 1, &
                      MPI_DOUBLE_PRECISION, right, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine
end program
