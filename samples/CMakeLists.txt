# Sample programs. In a project of your own, call find_package(gpuprof REQUIRED) first.
set(CMAKE_CXX_STANDARD 17)

find_package(Threads REQUIRED)
add_executable(cpu_pipeline cpu_pipeline.cc)
target_link_libraries(cpu_pipeline PRIVATE gpuprof::gpuprof Threads::Threads)

add_executable(sieve sieve.c)
set_target_properties(sieve PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_link_libraries(sieve PRIVATE gpuprof::gpuprof)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(opencl_blur opencl_blur.cc)
  target_link_libraries(opencl_blur PRIVATE gpuprof::gpuprof OpenCL::OpenCL)
endif()
gpuprof_feature("OpenCL sample" OpenCL_FOUND "found no libOpenCL")

if(gpuprof_have_fortran AND GPUPROF_WITH_MPI)
  find_package(MPI QUIET COMPONENTS Fortran)
  if(MPI_Fortran_HAVE_F08_MODULE)
    add_executable(mpi_heat mpi_heat.f90)
    target_link_libraries(mpi_heat PRIVATE gpuprof::fortran gpuprof::mpi MPI::MPI_Fortran)
  endif()
  gpuprof_feature("MPI+Fortran sample" MPI_Fortran_HAVE_F08_MODULE "found no mpi_f08")
endif()

if(gpuprof_have_nvcc)
  add_executable(multi_gpu multi_gpu.cu)
  target_link_libraries(multi_gpu PRIVATE gpuprof::gpuprof)

  if(MPI_CXX_FOUND)
    add_executable(mpi_jacobi mpi_jacobi.cu)
    target_link_libraries(mpi_jacobi PRIVATE gpuprof::mpi MPI::MPI_CXX)
    target_compile_definitions(mpi_jacobi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  endif()
  gpuprof_feature("MPI+CUDA sample" MPI_CXX_FOUND "found no MPI")
endif()
