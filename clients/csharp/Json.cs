using System.IO;
using System.Runtime.Serialization;
using System.Runtime.Serialization.Json;
using System.Text;

namespace Scoregate
{
    /// <summary>By the one serializer that .NET Standard has, so that Unity needs no package.</summary>
    internal static class Json
    {
        private static DataContractJsonSerializer Serializer<T>() =>
            new DataContractJsonSerializer(typeof(T), new DataContractJsonSerializerSettings { UseSimpleDictionaryFormat = true });

        internal static string Write<T>(T value)
        {
            using (var bytes = new MemoryStream())
            {
                Serializer<T>().WriteObject(bytes, value);
                return Encoding.UTF8.GetString(bytes.ToArray());
            }
        }

        /// <summary>Null if the text is not one.</summary>
        internal static T Read<T>(string text) where T : class
        {
            try
            {
                return (T)Serializer<T>().ReadObject(new MemoryStream(Encoding.UTF8.GetBytes(text)));
            }
            catch (SerializationException)
            {
                return null;
            }
        }
    }
}
