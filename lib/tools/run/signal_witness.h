// A terminal, mpirun and Slurm signal a whole group. The program then has the
// signal already, and a second one would often mean "give up at once". Nothing
// in a signal says who else got it, so an idle process in the group is asked.
#ifndef GPUPROF_LIB_TOOLS_RUN_SIGNAL_WITNESS_H_
#define GPUPROF_LIB_TOOLS_RUN_SIGNAL_WITNESS_H_

#include <sys/types.h>

namespace gpuprof::run {

// Make it while the signals are blocked.
class SignalWitness {
 public:
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  // False also if the witness is gone.
  [[nodiscard]] bool AlsoGot(int number) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_SIGNAL_WITNESS_H_
