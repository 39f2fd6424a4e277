! A Fortran MPI program for the tests of recording through each Fortran binding.
! Each rank sends 100 integers to the next rank, three times. The macro BINDING
! selects mpif.h (1), the module mpi (2) or the module mpi_f08 (3).
program ring
#if BINDING == 3
  use mpi_f08
#elif BINDING == 2
  use mpi
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Request) :: request
#else
  integer :: request
#endif
  integer :: error, rank, ranks, round, total
  integer :: outgoing(100), incoming(100)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  outgoing = rank
  do round = 1, 3
    call MPI_Irecv(incoming, 100, MPI_INTEGER, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, request, error)
    call MPI_Send(outgoing, 100, MPI_INTEGER, mod(rank + 1, ranks), round, MPI_COMM_WORLD, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end do
  total = incoming(1) + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank == 0) print '(i0)', total
  call MPI_Finalize(error)
end program ring
