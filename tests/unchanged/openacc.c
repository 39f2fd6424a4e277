// An OpenACC program: five rounds of two compute constructs and an update, in
// one data construct. The tests find each construct's line by its trailing
// comment.
#include <stdio.h>

enum { kSize = 1000 };
static float values[kSize];

int main(void) {
#pragma acc data copy(values)  // data
  for (int round = 0; round < 5; ++round) {
#pragma acc parallel loop  // first
    for (int i = 0; i < kSize; ++i) values[i] += 1;
#pragma acc update host(values)  // update
#pragma acc parallel loop        // second
    for (int i = 0; i < kSize; ++i) values[i] *= 2;
  }
  printf("%.0f\n", values[0]);
  return 0;
}
