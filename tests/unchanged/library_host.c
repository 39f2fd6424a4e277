// library_host LIBRARY:FUNCTION...: for each argument, loads LIBRARY with
// dlopen and calls FUNCTION(10). It tests annotations in libraries that are
// loaded late.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    char* colon = strrchr(argv[i], ':');
    *colon = '\0';
    void* library = dlopen(argv[i], RTLD_NOW);
    if (library == NULL) {
      puts(dlerror());
      return 1;
    }
    void (*function)(int) = NULL;
    *(void**)&function = dlsym(library, colon + 1);
    function(10);
  }
  return 0;
}
