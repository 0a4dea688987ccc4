// Each rank of an MPI job has the range "reduce", and one more mark than the rank before it.

#include <mpi.h>

#include "../markers/roctx.h"

int main(int argc, char** argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    roctxRangePushA("reduce");
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    roctxRangePop();
    for (int i = 0; i <= rank; i++) roctxMarkA("mark");
    MPI_Finalize();
}
