/* The native method of Layers.java. */
#include <jni.h>

static volatile unsigned long sink;

__attribute__((noinline)) void native_leaf(void)
{
    for (int i = 0; i < 1000000; i++)
        sink += 1;
}

JNIEXPORT void JNICALL Java_Layers_inC(JNIEnv *java, jclass type)
{
    (*java)->CallStaticVoidMethod(java, type,
                                  (*java)->GetStaticMethodID(java, type, "calledBack", "()V"));
    native_leaf();
    sink += 1;
}
