/* The native method of Shapes.java, which calls back into Java. */
#include <jni.h>

__attribute__((noinline)) jint call_java(JNIEnv *jni, jclass shapes, jint n)
{
    jmethodID ascend = (*jni)->GetStaticMethodID(jni, shapes, "ascend", "(I)I");
    return (*jni)->CallStaticIntMethod(jni, shapes, ascend, n) + 1;
}

JNIEXPORT jint JNICALL Java_Shapes_descend(JNIEnv *jni, jclass shapes, jint n)
{
    return call_java(jni, shapes, n) + 1;
}
